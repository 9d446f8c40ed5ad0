"""KernelBench's baseline timings, from a clone of its repository."""
