"""Made-up result books in layouts that no real book at hand has, with their right answers."""
