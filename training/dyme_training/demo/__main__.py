"""Trains the demo in place, or some of its stages. The U-Net can run beside the autoencoder."""

from pathlib import Path
from typing import Annotated

import typer

from dyme import demo
from dyme_training.demo import autoencoder, denoiser, judge, sprites, text_encoder
from dyme_training.demo.loop import run_stages


def main(
    stages: Annotated[list[str] | None, typer.Argument(help="All of them, by default.")] = None,
    font: Annotated[Path, typer.Option(help="Noto Color Emoji.")] = sprites.FONT,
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
