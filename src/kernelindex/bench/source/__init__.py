"""Writes a function's code as one text that runs again, and reads such a text."""
