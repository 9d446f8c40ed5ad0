# The requests that were sent. Each concurrency, rate or length is a workload of its own.
apiVersion: kernelindex.dev/v1alpha1
kind: ServingWorkload
metadata:
  name: my-requests
spec:
  streaming: true
  loadGeneration: closed_loop  # open_loop sends at a rate; offline hands over all at once
  arrival: concurrency_64  # the most requests in flight; with a rate, poisson or poisson_concurrency_64
  # requestRatePerSecond: 8
  dataset: {name: random}
  tokens:  # the lengths that were asked for, not those that came back
    prompt: {distribution: fixed, mean: 1024}
    output: {distribution: fixed, mean: 256}
  requestCount: 640
  # slo:  # bounds that every valid run is declared to meet
  # - {metric: ttft_ms, statistic: p99, operator: "<=", value: 2000, unit: ms}
