"""The model's pictures: up to five drawings on a grid of any shape, over a plain backdrop."""

from benchmarks.lookalikes import FOLDER

SHEET = FOLDER / "artwork.png"
BACKDROPS = ((0.98, 0.86, 0.88), (0.74, 0.90, 0.86), (0.78, 0.82, 0.96))
