"""Result books, OCR, matching and review."""
