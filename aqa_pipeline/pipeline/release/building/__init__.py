"""The work of `build`: a project becomes a dataset."""
