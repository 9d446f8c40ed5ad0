"""Rules across manifests, comparison keys, ranking and evidence, as pure functions."""
