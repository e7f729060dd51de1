"""The manifest, the stages, and what is up to date."""
