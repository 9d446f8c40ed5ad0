# The machine. Runs compete only in one environment. Quote versions: unquoted, 12.10 is the number 12.1.
apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata:
  name: my-machine
spec:
  hardware:
    vendor: nvidia
    product: NVIDIA H100
    architecture: sm_90  # unknown, if you cannot tell
    formFactor: PCIe
  software:
    driver: "570.86.10"
    cudaToolkit: "12.8"
    framework: {name: pytorch, version: "2.8.0"}
    libraries: {triton: "3.4.0"}
  # settings: {clocksLocked: true, powerLimitWatts: 350}
