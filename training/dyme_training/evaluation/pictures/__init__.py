"""Scores the judge on labelled pictures, with no diffusion model."""
