"""The pages that span operations: those of GPUs, projects, computations and models, open problems, and home."""
