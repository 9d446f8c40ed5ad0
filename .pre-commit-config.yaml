# Turn these on with: python3 scripts/run.py pre-commit install
minimum_pre_commit_version: "4.4.0"
default_stages: [pre-commit, manual]
repos:
  # `unsupported` is pre-commit's word for a command that brings its own environment.
  - repo: local
    hooks:
      - id: kernelindex-check
        name: registry gate
        language: unsupported
        entry: python3 scripts/run.py kernelindex check --staged
        # pre-commit passes no deleted file, and would skip a commit that only deletes.
        always_run: true
        pass_filenames: false
        verbose: true
      - id: ruff-check
        name: ruff check
        language: unsupported
        entry: python3 scripts/run.py ruff check --force-exclude
        types: [python]
        require_serial: true
      - id: ruff-format
        name: ruff format
        language: unsupported
        entry: python3 scripts/run.py ruff format --force-exclude
        types: [python]
        require_serial: true
      - id: mypy
        name: mypy
        language: unsupported
        entry: python3 scripts/run.py mypy
        files: ^(src|scripts)/.*\.py$
        pass_filenames: false
