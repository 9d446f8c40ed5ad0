"""LLM-serving results: cohorts, their frontiers, and the answer of `serving`."""
