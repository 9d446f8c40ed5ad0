apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata:
  name: kernelbench-h100-modal
  title: KernelBench host · H100 80GB HBM3 (Modal)
spec:
  hardware:
    vendor: nvidia
    product: NVIDIA H100
    architecture: sm_90
    formFactor: "80GB HBM3"
  software: {}
