# One version of the software that served the model.
apiVersion: kernelindex.dev/v1alpha1
kind: ServingStackRevision
metadata:
  name: my-stack
spec:
  project:
    name: My Server
    # repository: https://example.com/my-server
  revision:
    version: "1.0"  # or commit, or containerDigest
  # backends: [flashinfer]
  # apiProtocol: openai_completions
