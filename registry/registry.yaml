formatVersion: 1
title: KernelIndex registry
# baseUrl: https://example.com/kernels  # where the index is published; permalinks start with it
# repository: https://example.com/team/kernels  # where pull requests and reports go
policy:
  minimumEffect: 0.01  # a lead of at most this share is within noise
  rerunTolerance: 0.05  # a rerun within this share agrees
  staleAfterDays: 180
