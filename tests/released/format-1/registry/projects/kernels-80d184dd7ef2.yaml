apiVersion: kernelindex.dev/v1alpha1
kind: SoftwareProject
metadata:
  name: kernels
spec:
  name: Kernels
