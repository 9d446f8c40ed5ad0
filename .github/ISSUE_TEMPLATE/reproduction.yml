name: Report a reproduction of a run
description: You ran the same kernel, and got the same figure or another.
title: "Reproduction: "
body:
  - type: markdown
    attributes:
      value: To have it published with the run, send it yourself with `kernelindex attest` and `kernelindex submit --push`.
  - type: input
    id: run
    attributes:
      label: Run
      description: Its digest, or its address in the index.
      placeholder: "sha256:…"
    validations:
      required: true
  - type: dropdown
    id: outcome
    attributes:
      label: Outcome
      options:
        - Reproduced
        - Could not reproduce
        - It has become slower
        - A note on the environment
    validations:
      required: true
  - type: input
    id: observed
    attributes:
      label: Your figure
      description: With its unit, and the same statistic as the run.
      placeholder: 13.6 ms
  - type: textarea
    id: environment
    attributes:
      label: Your machine
      description: The GPU, and the versions of its driver, toolkit and framework.
    validations:
      required: true
  - type: textarea
    id: details
    attributes:
      label: What you ran
      description: The commands, and anything that differs from the run's protocol.
    validations:
      required: true
