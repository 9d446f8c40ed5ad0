"""What is known about GPUs, and the best figure that one allows."""
