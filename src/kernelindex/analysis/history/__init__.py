"""A kernel over its revisions: `history` and `diff`."""
