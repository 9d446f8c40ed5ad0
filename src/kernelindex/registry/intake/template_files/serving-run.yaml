# One observation of a served model. Each reference takes a manifest's name or its digest.
apiVersion: kernelindex.dev/v1alpha1
kind: ServingRun
metadata:
  name: my-serving-run
spec:
  modelDigest: my-model
  configurationDigest: my-configuration
  workloadDigest: my-requests
  observedAt: "@NOW@"  # when you measured, in UTC
  status: valid  # or invalid, incomplete_evidence
  topology:
    acceleratorVendor: nvidia
    acceleratorModel: NVIDIA H100 80GB HBM3
    acceleratorsPerNode: 1
    nodeCount: 1
  harness: {name: my_harness, version: "1.0"}
  qualityPolicy: not_asserted  # or the name of the accuracy target that the outputs met
  measurements:  # runs are compared only if they give the same metrics and statistics
  - {metric: output_token_throughput_tps, unit: tokens_s, statistic: mean, value: 3400.5}
  - {metric: ttft_ms, unit: ms, statistic: p99, value: 820}
  - {metric: tpot_ms, unit: ms, statistic: p99, value: 18.4}
  # caveats: [The GPU was shared.]
