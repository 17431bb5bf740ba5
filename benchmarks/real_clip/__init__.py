"""A small denoiser that reads OpenAI's CLIP text tower, with its artwork and list."""

from pathlib import Path

FOLDER = Path(__file__).parent
STORED = FOLDER / "model"
"""The model without its text encoder and tokenizer, which `assemble` downloads."""
CONCEPTS = FOLDER / "concepts.csv"
ASSEMBLED = Path(".dyme/real-clip/model")
