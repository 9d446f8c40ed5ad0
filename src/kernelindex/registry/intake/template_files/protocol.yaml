# How runs are measured. Runs compete only under one protocol, so reuse a stored one if you followed it.
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata:
  name: my-protocol
spec:
  harness:
    name: my benchmark script
    version: "1.0"
  measurement:
    timer: cuda_events
    primaryStatistic: median  # the statistic that ranks
    compileIncluded: false
    warmupIterations: 25  # or warmupDuration: 25 ms
    samples: 100
  # correctness: {reference: PyTorch in fp32, comparator: allclose}
  # devicePolicy: {clocksLocked: true}
