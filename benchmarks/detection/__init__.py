"""The detector on real pictures, and the backgrounds that ship with it."""
