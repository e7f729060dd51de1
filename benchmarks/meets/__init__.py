"""Generated broadcasts over real footage, with known answers, for benchmarks/align.py."""
