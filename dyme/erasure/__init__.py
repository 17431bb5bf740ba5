"""What to erase from a request, and how: decided here, with no torch, and run by the engine."""
