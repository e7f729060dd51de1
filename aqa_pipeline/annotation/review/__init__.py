"""The rules of review.

`record` holds all that was asked and said. `entries` reads it against today's `questions` and `matches`, `sheets` are
written from that and add to it, and `outcome` is what it settles.
"""
