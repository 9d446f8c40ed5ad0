# A closed list of cases, scored as one figure.
apiVersion: kernelindex.dev/v1alpha1
kind: WorkloadSuite
metadata:
  name: my-suite
spec:
  operationSpecDigest: my-operation  # a name or a digest
  cases:
  - {externalId: decode, axes: {rows: 1}}
  - {externalId: prefill, axes: {rows: 4096}}
  correctness:
    comparator: allclose  # not_asserted, if outputs are not checked
  aggregation:  # how the cases' figures become one
    metric: latency
    statistic: mean
