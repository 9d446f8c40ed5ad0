name: Report a problem with a run
description: A figure, a description, a licence or a credit is wrong.
title: "Run: "
body:
  - type: markdown
    attributes:
      value: >-
        A wrong run is retracted or superseded, and stays published with the reason.
        Do not point to a leaked secret here: revoke it, and tell a maintainer in private.
  - type: input
    id: run
    attributes:
      label: Run
      description: Its digest, or its address in the index.
      placeholder: "sha256:…"
    validations:
      required: true
  - type: dropdown
    id: kind
    attributes:
      label: What is wrong
      options:
        - The figure or its unit
        - The kernel's output is incorrect
        - The workload, protocol or machine is not as described
        - The licence or the credit
        - Something else
    validations:
      required: true
  - type: textarea
    id: details
    attributes:
      label: How you know
      description: What you saw, and what someone else can do to see it.
    validations:
      required: true
  - type: input
    id: evidence
    attributes:
      label: Link to evidence
      description: A log, a script or a commit.
