"""Reading result books: PDF, CSV, XLSX and FineGym-AQA JSON."""
