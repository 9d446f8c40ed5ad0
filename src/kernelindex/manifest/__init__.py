"""Bytes to a valid, normalised manifest with its digest, or findings with line and column."""
