"""Turns what a user names, a problem and kernels, into cases to measure. None of their code runs in this process."""
