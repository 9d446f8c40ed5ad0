"""Records on disk and in Git, with their signatures and their rules."""
