"""The align-scores stage."""
