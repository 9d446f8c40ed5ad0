# A stack and its settings. Configurations are what a cohort compares.
apiVersion: kernelindex.dev/v1alpha1
kind: ServingConfiguration
metadata:
  name: my-configuration
spec:
  stackDigest: my-stack  # a name or a digest
  dtype: bf16
  parallelism: {tensor: 1}
  # quantization: fp8
  # kvCache: {dtype: fp8}
  # limits: {maxSequenceLength: 4096, maxBatchSize: 256}
  # speculative: {method: eagle}
  # options:  # any other setting, as text; never a key or a password
  #   prefix_caching: "off"
