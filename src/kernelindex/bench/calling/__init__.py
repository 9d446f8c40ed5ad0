"""Calls one kernel, in the process that holds it."""
