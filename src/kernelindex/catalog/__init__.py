"""A tree to findings, and to the resolved groups and dossiers that everything later reads."""
