"""The pages of LLM-serving results."""
