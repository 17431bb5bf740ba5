"""The worker that trains adapters for whatever is listed."""
