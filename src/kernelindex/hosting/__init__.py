"""The hook and the workflows that `init` gives a new registry."""
