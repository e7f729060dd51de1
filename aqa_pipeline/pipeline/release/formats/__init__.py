"""Label files in their published formats, and in ours."""
