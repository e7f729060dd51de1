"""Where tasks run: worker processes on this machine, or a Ray cluster."""
