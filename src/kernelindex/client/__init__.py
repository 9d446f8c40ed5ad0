"""A published index to typed answers."""
