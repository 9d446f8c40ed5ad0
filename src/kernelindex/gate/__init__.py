"""Two trees to a verdict and a report."""
