"""A catalog to the published files."""
