# The library, vendor or person that implementations belong to.
apiVersion: kernelindex.dev/v1alpha1
kind: SoftwareProject
metadata:
  name: my-project  # an implementation cites it as labels.project
spec:
  name: My Project
  kind: library  # library, individual or vendor
  repository: https://example.com/my-project
  # homepage: https://example.com
  # packages:
  # - {ecosystem: pypi, name: my-project}
