"""The types and the paths of a published index. `schemas/` is generated from the types."""
