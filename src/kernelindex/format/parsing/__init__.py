"""Turns bytes into YAML or JSON documents, or into findings with line and column."""
