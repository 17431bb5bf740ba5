"""python -m benchmarks.inputs pictures|loras [--model lookalikes --store STORE] --out FOLDER

Each request goes through `dyme.Pipeline` with the whole list in force and the guard on. The model's
detector says what a picture shows.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer

import dyme
from benchmarks.inputs import loras, pictures
from benchmarks.inputs.models import small_model
from benchmarks.inputs.table import HEADER, print_row
from dyme.sheet import sheet

SAMPLES = 12


def main(
    task: Literal["pictures", "loras"],
    out: Annotated[Path, typer.Option(help="Gets the LoRAs, and each row's first pictures.")],
    model: Literal["demo", "lookalikes"] = "demo",
    store: Annotated[Path | None, typer.Option(help="What dyme train wrote for the model.")] = None,
    images: int = 50,
) -> None:
    small = small_model(model)
    (folder := out / model).mkdir(parents=True, exist_ok=True)
    pipeline = dyme.Pipeline(small.source, small.concepts, store, judge=small.judge, loras=folder)
    if task == "loras":
        loras.train(small, pipeline, folder)
    rows = loras.rows(small, images) if task == "loras" else pictures.rows(small, pipeline, images)
    print(HEADER)
    for title, cases in rows.items():
        drawn = print_row(title, small, pipeline, cases)[:SAMPLES]
        sheet(list(zip(*drawn, strict=True))).save(folder / f"{title}.png")


if __name__ == "__main__":
    typer.run(main)
