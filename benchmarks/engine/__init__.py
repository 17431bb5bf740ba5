"""The engine beside plain diffusers and peft. Run `python -m benchmarks.engine --help`."""
