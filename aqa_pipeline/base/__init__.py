"""Records, errors and storage that every other part may import."""
