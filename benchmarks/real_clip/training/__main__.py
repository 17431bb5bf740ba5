"""Trains the model that reads real CLIP in place, or some of its stages."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.real_clip import STORED
from benchmarks.real_clip.training import autoencoder, denoiser
from benchmarks.small_models.loop import run_stages
from benchmarks.small_models.sprites import FONT


def main(
    work: Annotated[Path, typer.Option(help="Gets the text states and the checkpoints.")],
    stages: Annotated[list[str] | None, typer.Argument(help="All of them, by default.")] = None,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.")] = FONT,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    known = {
        "artwork": lambda: autoencoder.draw_sheet(font),
        "denoiser": lambda: denoiser.train(STORED, work),
        "autoencoder": lambda: autoencoder.train(STORED, work / "autoencoder.pt"),
    }
    run_stages(known, stages)


if __name__ == "__main__":
    typer.run(main)
