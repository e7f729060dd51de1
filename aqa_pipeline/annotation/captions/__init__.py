"""Finding captions on screen, and what they say."""
