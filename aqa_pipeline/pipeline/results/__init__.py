"""The parse-results stage."""
