"""report.html, and the comparison with FineGym-AQA."""
