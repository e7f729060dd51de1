"""Finding and reading the numbers that athletes wear."""
