"""Trains the look-alike model and its judge in place, or some of the stages."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.lookalikes import FLUX, JUDGE, MODEL
from benchmarks.lookalikes.training import autoencoder, denoiser, flux, judge, sprites
from benchmarks.small_models.loop import run_stages
from benchmarks.small_models.sprites import FONT


def main(
    work: Annotated[Path, typer.Option(help="Holds node_modules, and gets the checkpoints.")],
    stages: Annotated[list[str] | None, typer.Argument(help="All of them, by default.")] = None,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.")] = FONT,
) -> None:
    known = {
        "artwork": lambda: sprites.draw_sheet(font, work / "node_modules"),
        "denoiser": lambda: denoiser.train(MODEL, work / "denoiser.pt"),
        "autoencoder": lambda: autoencoder.train(MODEL, work / "autoencoder.pt"),
        "judge": lambda: judge.train(JUDGE, work / "judge.pt"),
        "flux": lambda: flux.train(FLUX, work / "flux.pt"),
    }
    run_stages(known, stages)


if __name__ == "__main__":
    typer.run(main)
