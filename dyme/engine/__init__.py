"""Runs plans on a model by continuous batching. It knows no model family."""
