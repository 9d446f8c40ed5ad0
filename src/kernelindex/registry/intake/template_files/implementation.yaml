# One version of one kernel.
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata:
  name: my-kernel
  title: My kernel
  # labels:
  #   project: my-project  # a name or a digest
  #   role: baseline  # speed-ups are quoted against it
spec:
  projectRevision:
    version: "0.1.0"
    # With a repository and a commit, or with `source` below, its source counts as available.
    # repository: https://example.com/my-project
    # commit: "<all 40 hex digits>"
  operation:
    specDigest: my-operation  # a name or a digest
  callable:
    language: cuda
    path: src/gemm.cu
    symbol: my_gemm
  support:
    hardwareArchitectures: [sm_90]
    dtypes: [fp16]
  # source: {file: gemm.cu}  # stores the file, from beside this one
  # buildVariants:
  # - name: default
  #   install: {kind: pip, package: my-project, version: "0.1.0"}
  licensing:
    declared: Apache-2.0  # an SPDX expression
