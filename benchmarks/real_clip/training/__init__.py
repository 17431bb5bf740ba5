"""Trains the model that reads real CLIP: its artwork, autoencoder and U-Net."""
