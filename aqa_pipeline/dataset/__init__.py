"""dataset.h5: its schema, splits, pairs and elements, and the formats of other projects."""
