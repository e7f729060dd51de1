"""HARP: a score and its uncertainty, learnt from which of two clips is better."""
