apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata:
  name: kernelbench-timing-v1
  title: KernelBench baseline timing
spec:
  harness:
    name: KernelBench timing scripts
    repository: https://github.com/ScalingIntelligence/KernelBench
  measurement:
    timer: cuda_events
    primaryStatistic: mean
  comparability:
    family: kernelbench_baseline_timing
    notes: Mean of 100 timed forward passes (CUDA events, warm-up excluded) of the reference module on fixed inputs; the 95% interval is the mean's, from the reported standard deviation. The upstream JSON records no torch or CUDA version. Comparable only within one problem and one timing host.
