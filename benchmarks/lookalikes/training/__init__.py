"""Trains the look-alike model and its judge: `python -m benchmarks.lookalikes.training`."""
