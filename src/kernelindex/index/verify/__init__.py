"""Builds an index again from the manifests that it publishes, with the build's own code, and compares the two."""
