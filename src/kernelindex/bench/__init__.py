"""Checks and times kernels, and describes the machine. It alone runs code."""
