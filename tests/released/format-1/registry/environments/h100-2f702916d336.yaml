apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata:
  name: h100
spec:
  hardware:
    vendor: nvidia
    product: NVIDIA H100
    architecture: sm_90
  software: {}
