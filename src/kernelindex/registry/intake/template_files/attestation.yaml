# What someone found when they tried a run. `kernelindex attest` writes one in a single command, and can sign it.
apiVersion: kernelindex-registry/v1
kind: Attestation
metadata:
  name: my-attestation
spec:
  runDigest: my-run  # a name, a digest, or its first 8 or more hex digits in quotes
  type: environment_note  # or reproduced, could_not_reproduce, regression_observed, controlled_rerun
  author: your-github-handle
  body: This figure needs locked clocks.
  createdAt: "@NOW@"
  # evidenceUrl: https://example.com/my-log
  # observedNs: 13.6 ms  # your figure, by the run's own statistic
  # environmentSummary: H100 PCIe, driver 550.54, PyTorch 2.5
  # rerunDigest: my-rerun  # a whole run of your own
