"""A table of sizes by kernels, such as Triton's `perf_report` saves."""
