"""A small model whose listed characters have unlisted look-alikes, with its judge and list."""

from pathlib import Path

FOLDER = Path(__file__).parent
MODEL = FOLDER / "model"
FLUX = FOLDER / "flux"
"""A second model of the same pictures, of FLUX.1's kind."""
JUDGE = FOLDER / "judge"
CONCEPTS = FOLDER / "concepts.csv"
