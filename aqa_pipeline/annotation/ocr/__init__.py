"""Finding and reading text in pictures."""
