"""Reading video: upright RGB frames by time or by index."""
