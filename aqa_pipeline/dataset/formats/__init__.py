"""One file for each format of other projects."""
