"""Writes the published JSON, reads it from a folder or an address, and verifies it."""
