"""`model`: from a language model to the operations that it needs, and the best kernel for each."""
