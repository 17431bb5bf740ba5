"""Finds listed names in a prompt, however they are spelt."""
