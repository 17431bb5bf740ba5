"""Trains the demo model and its judge: `python -m dyme_training.demo`."""
