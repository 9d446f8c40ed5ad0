"""The types of a finding and of the published index."""
