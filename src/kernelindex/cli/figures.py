"""The released home of what `kernelindex.model.figures` holds."""

from kernelindex.model.figures import clipped, counted, figure, size_of, speedup

__all__ = ["clipped", "counted", "figure", "size_of", "speedup"]
