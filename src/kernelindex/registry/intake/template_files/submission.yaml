# A whole submission: your kernel and a baseline, measured on one input.
# Replace the example values with yours, then:
#
#   kernelindex add THIS_FILE --dry-run    check it, and see where it would rank
#   kernelindex add THIS_FILE              store it
#
# You never type a digest. A field that ends in `Digest` takes a manifest's name, from this file or from the
# registry, and may be left out where this file holds only one manifest of that kind.
# To compete in an existing group, delete the operation, workload, protocol and environment here, and name its own.
# `kernelindex new KIND` shows more of each kind's fields.

# What is computed.
apiVersion: kernelindex.dev/v1alpha1
kind: OperationSpec
metadata:
  name: example-rmsnorm
  title: Example RMSNorm
spec:
  family: rmsnorm
  axes:
    tokens: {role: variable, type: integer}
    hidden: {role: constant, type: integer, value: 4096}
  inputs:
  - name: x
    tensor: {shape: [tokens, hidden], dtype: bf16}
  - name: weight
    tensor: {shape: [hidden], dtype: bf16}
  outputs:
  - name: out
    tensor: {shape: [tokens, hidden], dtype: bf16}
  semantics:
    expression: x * rsqrt(mean(x * x, -1) + 1e-6) * weight
    mutation: none
    determinism: deterministic
---
# The input that you measured. Its shapes and dtypes must agree with the operation.
apiVersion: kernelindex.dev/v1alpha1
kind: WorkloadCase
metadata:
  name: example-rmsnorm-2048
spec:
  axes: {tokens: 2048}
  tensors:
    x: {shape: [2048, 4096], dtype: bf16}
    weight: {shape: [4096], dtype: bf16}
  correctness:
    comparator: allclose  # not_asserted, if you did not check the output
    maxAbsoluteError: 0.01
---
# How you measured.
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata:
  name: example-cuda-events
spec:
  harness:
    name: my benchmark script
  measurement:
    timer: cuda_events
    primaryStatistic: median  # or mean; each run must say the same
    warmupIterations: 25
---
# The machine. Quote versions: unquoted, 12.10 is the number 12.1.
apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata:
  name: example-h100
spec:
  hardware:
    vendor: nvidia
    product: NVIDIA H100
    architecture: sm_90
  software:
    cudaToolkit: "12.8"
    framework: {name: pytorch, version: "2.8.0"}
---
# The baseline, which speed-ups are quoted against.
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata:
  name: example-baseline
  title: PyTorch rms_norm
  labels: {role: baseline}
spec:
  projectRevision: {version: "2.8.0"}
  callable: {language: python, symbol: torch.nn.functional.rms_norm}
  support: {hardwareArchitectures: [], dtypes: [bf16]}
  licensing: {declared: BSD-3-Clause}
---
# Your kernel.
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata:
  name: example-kernel
  title: My fused RMSNorm
spec:
  projectRevision: {version: "0.1.0"}
  callable: {language: triton, symbol: fused_rmsnorm}
  support: {hardwareArchitectures: [sm_90], dtypes: [bf16]}
  licensing: {declared: Apache-2.0}
  # With its source and its raw samples (below), your run is `reproducible` rather than `reported`.
  # source: {file: kernel.py}
---
# One run for each figure.
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: example-baseline-run
spec:
  implementationDigest: example-baseline
  observedAt: "@NOW@"  # when you measured, in UTC
  status: passed
  timing:
    primaryStatistic: median
    samples: 100
    latencyNs:
      median: 24.6 us  # ns, us, ms or s; a bare number is nanoseconds
      confidence95: [24.4 us, 24.9 us]  # optional, but no lead is `clear` without it
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: example-kernel-run
spec:
  implementationDigest: example-kernel
  observedAt: "@NOW@"
  status: passed
  timing:
    primaryStatistic: median
    samples: 100
    latencyNs:
      median: 15.2 us
      confidence95: [15.1 us, 15.4 us]
    # rawSamples: {file: samples.json}  # a JSON array of nanoseconds, beside this file
