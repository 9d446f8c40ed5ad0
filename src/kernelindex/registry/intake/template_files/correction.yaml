# Retracts or supersedes a run, or undoes another correction. The run stays published, with the reason.
apiVersion: kernelindex-registry/v1
kind: Correction
metadata:
  name: my-correction
spec:
  targetDigest: my-run  # a name, a digest, or its first 8 or more hex digits in quotes
  # replacementDigest: my-better-run  # supersedes the target instead of retracting it
  reason: The timer did not wait for the GPU.
  author: your-github-handle
  createdAt: "@NOW@"
