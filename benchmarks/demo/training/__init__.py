"""Trains the demo model and its judge: `python -m benchmarks.demo.training`."""
