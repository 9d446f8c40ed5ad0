apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata:
  name: kernelbench-h100-pcie-lambdalabs
  title: KernelBench host · H100 PCIe (Lambda Labs)
spec:
  hardware:
    vendor: nvidia
    product: NVIDIA H100
    architecture: sm_90
    formFactor: PCIe
  software: {}
