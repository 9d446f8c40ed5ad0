# What is computed: a signature, with no sizes and no code. Reuse a stored operation where one fits.
apiVersion: kernelindex.dev/v1alpha1
kind: OperationSpec
metadata:
  name: my-operation
  title: My matrix product
  labels:
    aliases: matmul, linear  # more words to search by
spec:
  family: gemm
  axes:
    rows: {role: variable, type: integer, minimum: 1}  # each workload sets it
    inner: {role: constant, type: integer, value: 1024}
    columns: {role: derived, type: integer, expression: inner * 4}  # + - * % // and brackets
  inputs:
  - name: a
    tensor: {shape: [rows, inner], dtype: fp16, layout: row_major}
  - name: b
    tensor: {shape: [inner, columns], dtype: fp16}
  - name: alpha
    scalar: {dtype: fp32}
  outputs:
  - name: c
    tensor: {shape: [rows, columns], dtype: fp16}
  semantics:
    expression: alpha * (a @ b)  # keeps two computations with one signature apart
    mutation: none  # none, in_place or destination
    determinism: unspecified  # deterministic, nondeterministic or unspecified
