- id: kernelindex-check
  name: registry gate
  description: Judges the staged change to a KernelIndex registry.
  language: python
  entry: kernelindex check --staged
  # pre-commit passes no deleted file, and would skip a commit that only deletes.
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
