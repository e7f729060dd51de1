"""A dataset in other projects' formats."""
