"""Times calls, on a CPU or a GPU, and says how."""
