"""Judges a kernel's outputs: against the truth, by the reference's own error, on varied inputs."""
