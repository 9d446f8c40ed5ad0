"""Runs strangers' code: each kernel, and the referee that judges them, in a confined process of its own."""
