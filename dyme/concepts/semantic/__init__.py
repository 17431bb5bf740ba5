"""Finds listed descriptions in a prompt, with a sentence embedder."""
