"""Which score belongs to which clip: reading bibs and captions, and weighing them."""
