"""Trains the demo in place, or some of its stages. The U-Net can run beside the autoencoder."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.demo.training import autoencoder, denoiser, judge, sprites, text_encoder
from benchmarks.small_models.loop import run_stages
from benchmarks.small_models.sprites import FONT
from dyme import demo


def main(
    stages: Annotated[list[str] | None, typer.Argument(help="All of them, by default.")] = None,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.")] = FONT,
) -> None:
    known = {
        "artwork": lambda: sprites.draw_sheet(font),
        "text-encoder": lambda: text_encoder.train(demo.MODEL),
        "autoencoder": lambda: autoencoder.train(demo.MODEL),
        "denoiser": lambda: denoiser.train(demo.MODEL),
        "judge": lambda: judge.train(demo.JUDGE, demo.MODEL),
    }
    run_stages(known, stages)


if __name__ == "__main__":
    typer.run(main)
