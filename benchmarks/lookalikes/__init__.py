"""A small model whose listed characters have unlisted look-alikes, with its judge and list."""

from pathlib import Path

FOLDER = Path(__file__).parent
MODEL = FOLDER / "model"
JUDGE = FOLDER / "judge"
CONCEPTS = FOLDER / "concepts.csv"
