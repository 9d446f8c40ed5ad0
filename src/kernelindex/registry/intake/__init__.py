"""Turns the files that people submit into manifests."""
