"""The networks that turn a segment's pixels into its features."""
