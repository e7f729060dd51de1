"""What `propose-clips` needs of both the pictures and their captions."""
