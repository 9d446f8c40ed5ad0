apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata:
  name: events
spec:
  harness:
    name: bench
  measurement:
    timer: cuda_events
    primaryStatistic: mean
