"""Accumulators: the same counts, gathered a batch at a time."""
