"""What dyme keeps about a picture: its receipt, its file, and how to find copies of it."""
