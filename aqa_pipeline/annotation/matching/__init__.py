"""Which score belongs to which clip: `search` reads a clip, and `matcher` takes the readings through five steps."""
