"""Erasure where the prompt is not all that a request brings: input pictures and style LoRAs."""
