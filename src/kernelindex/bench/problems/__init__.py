"""The kinds of problem, and how each is built from the files that a registry stores."""
