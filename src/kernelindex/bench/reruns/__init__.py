"""Measures stored kernels again, in a child process."""
