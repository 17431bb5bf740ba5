"""`dyme generate`: draw one image with the listed concepts erased, with no server."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dyme import demo
from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme.engine.settings import EngineSettings
from dyme.marking.marker import Marker
from dyme.marking.stamp import Stamp
from dyme_adapters.errors import DymeError
from dyme_cli import options
from dyme_cli.options import MODEL_DEFAULT, option

GuidanceOption = Annotated[
    float | None,
    typer.Option(
        "--guidance-scale",
        "--guidance",
        envvar=["DYME_GUIDANCE_SCALE", "DYME_GUIDANCE"],
        help="The guidance scale: how closely the picture follows the prompt.",
        show_default=MODEL_DEFAULT,
    ),
]


def generate(
    prompt: Annotated[str, typer.Argument(help="The prompt: what to draw.")],
    out: options.PictureOption,
    compare: Annotated[
        bool,
        option("compare", "Draw two pictures: without erasure on the left, with it on the right."),
    ] = False,
    model: options.ModelOption = "demo",
    concepts: options.ConceptsOption = None,
    store: options.StoreOption = None,
    judge: options.JudgeOption = None,
    false_alarms: options.FalseAlarmsOption = DEFAULT_FALSE_ALARMS,
    data: options.DataOption = options.DATA,
    composition: options.CompositionOption = "additive",
    substitute: options.SubstituteOption = "absence",
    relevance: options.RelevanceOption = EngineSettings.relevance,
    speed: options.SpeedOption = EngineSettings.speed,
    dtype: options.DtypeOption = "auto",
    weights: options.WeightsOption = "auto",
    device: options.DeviceOption = "auto",
    erase: Annotated[
        list[str] | None, option("erase", "A listed concept to erase as well.")
    ] = None,
    negative_prompt: Annotated[
        str, option("negative-prompt", "The negative prompt: what not to draw.")
    ] = "",
    seed: Annotated[
        int | None, option("seed", "Seed of the starting noise.", show_default="random")
    ] = None,
    steps: options.StepsOption = None,
    guidance_scale: GuidanceOption = None,
    width: Annotated[
        int | None, option("width", "The width in pixels.", show_default=MODEL_DEFAULT)
    ] = None,
    height: Annotated[
        int | None, option("height", "The height in pixels.", show_default=MODEL_DEFAULT)
    ] = None,
    scheduler: options.SchedulerOption = None,
    weighted: Annotated[
        bool, option("weighted", "Heed (word:1.3) weights, and read a long prompt whole.")
    ] = False,
    loras: options.LorasOption = None,
    lora: Annotated[
        list[str] | None, option("lora", "A style LoRA from --loras, as NAME or NAME:SCALE.")
    ] = None,
    image: Annotated[
        Path | None, option("image", "A picture to start from.", exists=True, dir_okay=False)
    ] = None,
    mask: Annotated[
        Path | None,
        option("mask", "Its white part of --image is redrawn.", exists=True, dir_okay=False),
    ] = None,
    strength: Annotated[
        float | None,
        option("strength", "How far from --image to go, up to 1.", show_default=MODEL_DEFAULT),
    ] = None,
    sign_certificate: options.SignCertificateOption = None,
    sign_key: options.SignKeyOption = None,
    timestamp_authority: options.TimestampAuthorityOption = None,
    pixel_watermark: options.PixelWatermarkOption = False,
) -> None:
    """Draw one image with no server, and print what was erased.

    With no --concepts, the demo model uses its own list and adapters.
    """
    if concepts is None and model not in demo.BUNDLED:
        raise DymeError("Give --concepts, the list that `dyme train` made adapters for.")
    marker = Marker.load(sign_certificate, sign_key, pixel_watermark, timestamp_authority)

    from dyme import Pipeline
    from dyme.sheet import sheet
    from dyme_adapters.store import PUBLISHED

    if concepts and not store and (data / "store" / PUBLISHED).is_dir():
        store = str(data / "store")  # A server has put adapters in force there.
    pipeline = Pipeline(
        model,
        concepts or demo.CONCEPTS,
        options.trained_store(store, data, model) if concepts else store,
        judge=judge,
        false_alarms=false_alarms,
        loras=loras,
        banks=store or data / "store",
        composition=composition,
        substitute=substitute,
        relevance=relevance,
        speed=speed,
        dtype=dtype,
        weights=weights,
        device=device,
        steps=steps,
        guidance_scale=guidance_scale,
        scheduler=scheduler,
    )
    draw = partial(
        pipeline,
        prompt,
        negative_prompt=negative_prompt,
        width=width,
        height=height,
        weighted=weighted,
        loras=dict(map(_name_and_scale, lora or ())),
        image=image,
        mask=mask,
        strength=strength,
    )
    result = draw(seed=seed, erase=erase or ())
    picture = (
        sheet([[draw(seed=result.seed, bare=True).image, result.image]])
        if compare
        else result.image
    )
    marker.save(picture, out, stamp := Stamp.now(model, edited=image is not None))
    for warning in result.warnings:
        typer.echo(warning, err=True)
    record = {"seed": result.seed, "concepts": result.concepts, "applied": result.applied}
    typer.echo(json.dumps(record | {"receipt": stamp.receipt}, ensure_ascii=False))


def _name_and_scale(lora: str) -> tuple[str, float]:
    found = re.fullmatch(r"(.+):(-?\d*\.?\d+)", lora)
    return (found[1], float(found[2])) if found else (lora, 1.0)
