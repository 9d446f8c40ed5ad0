"""What makes the manifests of a partition valid together."""
