"""Checks of prompts and pictures that were made elsewhere, and the search for near copies."""
