# The language model that was served. Runs are compared only if they cite the same one.
apiVersion: kernelindex.dev/v1alpha1
kind: ModelRevision
metadata:
  name: my-model
  title: My Model 8B
spec:
  model: my-org/my-model-8b
  repository:
    host: huggingface  # huggingface, github or other
    id: my-org/my-model-8b
    # revision: main
  # tokenizer: {name: my-org/my-model-8b}
  # parameterCount: 8000000000
  # contextLength: 32768
  # license: Apache-2.0
