"""Thin click commands over the public functions."""
