"""Takedown notices, which are uploaded lists of concepts: storing, amending and previewing them."""
