"""The layout on disk: reading one tree, and writing atomically."""
