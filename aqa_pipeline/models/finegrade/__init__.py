"""FineGrade: difficulty from segments, execution from the whole clip, and their sum."""
