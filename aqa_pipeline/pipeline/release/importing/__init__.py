"""Other projects' features and labels become a dataset."""
