"""The steps of each command, callable from Python."""
