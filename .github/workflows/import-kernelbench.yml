name: Import KernelBench

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: import-kernelbench

jobs:
  import:
    name: import
    if: ${{ !github.event.repository.fork }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write # To push the branch.
      pull-requests: write # To open its pull request.
    env:
      # A commit is part of each operation's digest, so this one is kept until the timings themselves change.
      KERNELBENCH_COMMIT: 423217d9
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # Every branch, so that `submit` finds an earlier import that is still open.
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - name: Install the tool
        run: python -m pip install --requirement .github/registry-requirements.txt
      - name: Import
        run: |
          git clone --quiet https://github.com/ScalingIntelligence/KernelBench "$RUNNER_TEMP/KernelBench"
          kernelindex import kernelbench "$RUNNER_TEMP/KernelBench" --commit "$KERNELBENCH_COMMIT" --follow
      - name: Push what is new
        id: submit
        run: |
          gh auth setup-git
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          kernelindex submit --push --format github
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Open a pull request, unless the branch has had one
        if: steps.submit.outputs.branch
        run: gh pr view "$BRANCH" --json url || gh pr create --head "$BRANCH" --fill
        env:
          BRANCH: ${{ steps.submit.outputs.branch }}
          GH_TOKEN: ${{ github.token }}
