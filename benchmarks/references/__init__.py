"""The matcher of reference pictures: its threshold, and what it finds."""
