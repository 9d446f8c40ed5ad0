# One observation. Each reference takes a manifest's name or its digest.
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: my-run
  # labels:
  #   caveat: The GPU was shared.  # shown with the run
spec:
  implementationDigest: my-kernel
  workloadDigest: my-workload
  protocolDigest: my-protocol
  environmentDigest: my-machine
  observedAt: "@NOW@"  # when you measured, in UTC
  status: passed  # or incorrect_numerical, compile_error, runtime_error, timeout, ...
  correctness:
    comparator: allclose
    maximumAbsoluteError: 0.002
  timing:
    primaryStatistic: median  # as the protocol says
    samples: 100
    latencyNs:
      median: 15.2 us  # ns, us, ms or s; a bare number is nanoseconds
      minimum: 14.9 us
      confidence95: [15.1 us, 15.4 us]  # of the median; quantiles go in p05 and p95
    # rawSamples: {file: samples.json}  # a JSON array of nanoseconds, beside this file
  # Other figures. Without `timing`, the first of them is the one that ranks.
  # measurements:
  # - {metric: throughput, unit: tflops, statistic: median, value: 282.6}
  # evidence:
  #   logs: {file: benchmark.log}
