"""Tries an adapter on the user's own model, and measures what serving it needs."""
