"""The code that made the bundled demo model, whose weights are in `dyme/demo`."""
