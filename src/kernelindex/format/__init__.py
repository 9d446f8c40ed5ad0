"""What a manifest and the index are: parsing, digests, types and findings."""
