"""How a single value is spelt, such as a figure or a GPU's name, in findings and in reports alike."""
