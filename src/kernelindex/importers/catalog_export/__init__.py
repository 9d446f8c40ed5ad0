"""A KernelIndex catalog export: JSON Lines of `{table, row}`."""
