apiVersion: kernelindex.dev/v1alpha1
kind: SoftwareProject
metadata:
  name: pytorch
  title: PyTorch
spec:
  name: PyTorch
  kind: library
  repository: https://github.com/pytorch/pytorch
