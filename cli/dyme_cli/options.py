"""Options that several commands share. Each is also an environment variable, DYME_<OPTION>."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dyme.engine.request import Composition, Dtype
from dyme_training.settings import Recipe

DATA = Path(".dyme")


def option(name: str, text: str, **details: Any) -> Any:
    """`--name`, which can also be given as DYME_NAME."""
    variable = f"DYME_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=text, **details)


ModelOption = Annotated[str, option("model", "demo, a hub id or a diffusers folder.")]
DtypeOption = Annotated[Dtype, option("dtype", "auto is float16 on CUDA and float32 on a CPU.")]
JudgeOption = Annotated[
    str | None,
    option("judge", "An open_clip model, or none.", show_default="the demo's, or a public CLIP"),
]
ConceptsOption = Annotated[
    Path | None,
    option("concepts", "A list: CSV, TSV, XLSX, JSON or text.", exists=True, dir_okay=False),
]
DataOption = Annotated[Path, option("data", "Where dyme keeps what it stores.", file_okay=False)]
StoreOption = Annotated[
    str | None,
    option("store", "The adapter store: a folder or an s3:// URL.", show_default="DATA/store"),
]
DatabaseOption = Annotated[
    str | None, option("database", "A SQLAlchemy URL.", show_default="SQLite, in DATA")
]
RecipeOption = Annotated[Recipe, option("recipe", "How adapters are trained.")]
CompositionOption = Annotated[Composition, option("composition", "How adapters are combined.")]
RelevanceOption = Annotated[
    float,
    option("relevance", "The response from which a brand's member runs; 0 runs all.", min=0),
]
