"""Draws the pages of a published index, from its JSON alone."""
