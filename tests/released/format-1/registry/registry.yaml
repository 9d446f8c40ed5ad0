formatVersion: 1
title: A released registry
baseUrl: https://example.com/kernels  # where the index is published; permalinks start with it
repository: https://example.com/team/kernels  # where pull requests and reports go
policy:
  minimumEffect: 0.01  # a lead of at most this share is within noise
  rerunTolerance: 0.05  # a rerun within this share agrees
  staleAfterDays: 180
removed: [{"digest": "sha256:c943419bb9a5b58b74a0814a86c0a033d9644a7334f1ecb1fe615ecd861dd585", "reason": "A leak."}]
