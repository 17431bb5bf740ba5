"""Trains the demo in place, or some of its stages. The U-Net can run beside the autoencoder."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from dyme import demo
from dyme_training.demo import autoencoder, denoiser, judge, sprites, text_encoder

FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")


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
    if not known.keys() >= set(stages or ()):
        raise typer.BadParameter(f"The stages are {', '.join(known)}.")
    torch.set_flush_denormal(True)
    for stage in stages or known:
        print(stage, flush=True)
        torch.manual_seed(0)
        known[stage]()


if __name__ == "__main__":
    typer.run(main)
