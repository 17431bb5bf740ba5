"""Training code that the demo, look-alike and real-CLIP models share."""
