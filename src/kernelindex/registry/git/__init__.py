"""All use of Git."""
