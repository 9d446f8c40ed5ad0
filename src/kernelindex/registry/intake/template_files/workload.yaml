# One concrete input. Its axes, shapes and dtypes must agree with the operation.
apiVersion: kernelindex.dev/v1alpha1
kind: WorkloadCase
metadata:
  name: my-workload
spec:
  operationSpecDigest: my-operation  # a name or a digest
  axes: {rows: 512}
  tensors:
    a:
      shape: [512, 1024]
      dtype: fp16
      data: {generator: normal, seed: 0}
    b: {shape: [1024, 4096], dtype: fp16}
  scalars:
    alpha: {dtype: fp32, value: 1}
  correctness:
    comparator: allclose  # not_asserted, if outputs are not checked
    maxAbsoluteError: 0.01
    maxRelativeError: 0.01
    # requiredMatchedRatio: 0.99
