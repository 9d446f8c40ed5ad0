"""A published index to pages, drawn from its JSON alone."""
