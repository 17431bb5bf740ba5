"""The workers that generate images and train adapters. Only these load a model."""
