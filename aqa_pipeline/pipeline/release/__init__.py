"""dataset.h5: building it, its splits, pairs and elements, import and export, and the report."""
