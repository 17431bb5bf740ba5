"""Writes pictures like those that the demo model was trained on, as a reference for FID.

python -m benchmarks.demo_pictures FOLDER [--count 1000]
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from benchmarks.demo.training.scenes import Scenes
from dyme.demo.artwork import CELL, GRID, SIZE, cells


def main(folder: Path, count: int = 1000) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    scenes = Scenes(seed=0)
    for number in range(count):
        scene = scenes.scene()
        tiles = cells()[scene.look, list(scene.layout)].reshape(GRID, GRID, CELL, CELL, 3)
        pixels = tiles.swapaxes(1, 2).reshape(SIZE, SIZE, 3)
        Image.fromarray(np.round(255 * pixels).astype(np.uint8)).save(folder / f"{number}.png")


if __name__ == "__main__":
    typer.run(main)
