"""Recipes, verification and the trainer."""
