"""A small synthetic competition, taken through every stage."""
