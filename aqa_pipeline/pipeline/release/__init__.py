"""From reviewed matches to a dataset that others can use."""
