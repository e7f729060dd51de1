"""FineGrade and HARP, their training and their metrics."""
