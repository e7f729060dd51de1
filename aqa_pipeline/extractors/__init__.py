"""From video files to frames and features."""
