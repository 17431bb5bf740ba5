"""Options that several commands share. Each is also an environment variable, DYME_<OPTION>."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from dyme import demo
from dyme.concepts.lists import ConceptList, read_list_file
from dyme.detection.results import checked_rate
from dyme.erasure.composition import Composition
from dyme.erasure.planning import Substitute
from dyme.errors import BadRequest
from dyme.marking.marker import FORMATS
from dyme.models.options import Dtype, Weights
from dyme.request import SchedulerName, Speed
from dyme_service.settings import Settings
from dyme_training.settings import Recipe

DATA = Settings.data
MODEL_DEFAULT = "the model's own"


def option(name: str, text: str, **details: Any) -> Any:
    """Define the option `--name`, which can also be given as DYME_NAME."""
    variable = f"DYME_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=text, **details)


def _share(typed: str) -> float:
    try:
        return checked_rate(float(typed))
    except (ValueError, BadRequest):
        problem = f'"{typed}" is not a share between 0.000001 and 1. For 1%, give 0.01.'
        raise typer.BadParameter(problem) from None


def _writable_picture(file: Path) -> Path:
    """Refuse an output path that cannot be written, before minutes are spent on drawing."""
    if file.suffix.lower() not in FORMATS:
        raise typer.BadParameter("its name must end in .png, .jpg or .webp.")
    if not file.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {file.parent}.")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise typer.BadParameter(f"there is no permission to write {file}.")
    return file


ModelOption = Annotated[
    str,
    option(
        "model",
        "The model: demo, a hub id, a diffusers folder, or a .safetensors or .gguf file. "
        "With none, a server only checks.",
    ),
]
DtypeOption = Annotated[
    Dtype, option("dtype", "The model's precision. auto is half on CUDA, and float32 elsewhere.")
]
DeviceOption = Annotated[
    str, option("device", "Where the model runs: auto, cuda, cuda:N, mps or cpu.")
]
StepsOption = Annotated[
    int | None, option("steps", "The number of denoising steps.", show_default=MODEL_DEFAULT, min=1)
]
GuidanceOption = Annotated[
    float | None, option("guidance", "The guidance scale.", show_default=MODEL_DEFAULT, min=0)
]
SchedulerOption = Annotated[
    SchedulerName | None,
    option("scheduler", "The scheduler that samples the picture.", show_default=MODEL_DEFAULT),
]
WeightsOption = Annotated[
    Weights,
    option("weights", "How weights are held: auto as published, or fp8 in about half the memory."),
]
LorasOption = Annotated[
    Path | None,
    option(
        "loras", "The folder of style LoRAs that requests may name.", exists=True, file_okay=False
    ),
]
JudgeOption = Annotated[
    str | None,
    option(
        "judge",
        "The open_clip model that verifies adapters and guards the output, or none.",
        show_default="the demo's, or SigLIP",
    ),
]
FalseAlarmsOption = Annotated[
    float,
    option(
        "false-alarms",
        "The share of innocent pictures that the whole list may flag.",
        parser=_share,
        metavar="SHARE",
    ),
]
LicensedOption = Annotated[
    list[str] | None, option("licensed", "Allow a concept, series or brand, by name or id.")
]
JudgeStoreOption = Annotated[
    str | None, option("store", "The store of `dyme train` or `dyme calibrate`.")
]
EmbedderOption = Annotated[
    str,
    option("embedder", "The models for descriptions and senses: auto, none, a hub id or a folder."),
]
_CONCEPTS = option(
    "concepts", "The list of concepts: CSV, TSV, XLSX, JSON or text.", exists=True, dir_okay=False
)
ConceptsOption = Annotated[Path | None, _CONCEPTS]
RequiredConceptsOption = Annotated[Path, _CONCEPTS]
PictureOption = Annotated[
    Path, option("out", "The picture to write.", dir_okay=False, callback=_writable_picture)
]
DataOption = Annotated[Path, option("data", "Where dyme keeps what it stores.", file_okay=False)]
StoreOption = Annotated[
    str | None,
    option("store", "The adapter store: a folder or an s3:// URL.", show_default="DATA/store"),
]
DatabaseOption = Annotated[
    str | None,
    option("database", "The database, as a SQLAlchemy URL.", show_default="SQLite, in DATA"),
]
RecipeOption = Annotated[Recipe, option("recipe", "How adapters are trained.")]
CompositionOption = Annotated[Composition, option("composition", "How adapters are combined.")]
SubstituteOption = Annotated[
    Substitute,
    option(
        "substitute", "What an empty Substitute cell means: nothing, or the concept's stand-in."
    ),
]
SpeedOption = Annotated[
    Speed,
    option("speed", "exact gives diffusers' pixels, and fast a similar picture in less time."),
]
RelevanceOption = Annotated[
    float,
    option(
        "relevance",
        "The response to a prompt from which the adapter of a brand's member runs. 0 runs all.",
        min=0,
    ),
]
SignCertificateOption = Annotated[
    Path | None,
    option("sign-certificate", "A PEM certificate chain that signs pictures and evidence."),
]
SignKeyOption = Annotated[Path | None, option("sign-key", "That certificate's PEM private key.")]
TimestampAuthorityOption = Annotated[
    str | None,
    option("timestamp-authority", "An RFC 3161 URL, so that manifests outlive the certificate."),
]
PixelWatermarkOption = Annotated[
    bool, option("pixel-watermark", "Add an invisible watermark, which changes the pixels.")
]


def read_list(file: Path) -> ConceptList:
    listed = read_list_file(file)
    for warning in listed.warnings:
        typer.echo(warning, err=True)
    return listed


def trained_store(store: str | None, data: Path, model: str) -> str | Path:
    """Choose the adapter store: `--store`, or else DATA/store.

    A bundled model uses the adapters that ship with it until `dyme train` has written to DATA.
    """
    untouched = not (data / "store" / "offers").is_dir()
    return store or (demo.STORE if model in demo.BUNDLED and untouched else data / "store")
