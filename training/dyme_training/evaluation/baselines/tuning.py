"""How each method is trained. The defaults are those published for Stable Diffusion v1.4."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from dyme_adapters.errors import DymeError

BUNDLED = {"demo": Path(__file__).with_name("demo.toml")}
"""The file of baseline hyperparameters for each bundled model, by the model's name."""
Template = Annotated[str, Field(pattern=r"^[^{}]*\{\}[^{}]*$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Prompted(Section):
    prompts: tuple[Template, ...] = Field(default=("{}",), min_length=1)
    """The prompt templates for training, each with {} in the place of a concept's name."""


class Guided(Prompted):
    batch: PositiveInt = 1
    guidance: float = 1.0
    """The negative guidance η: how far past the empty prompt's prediction the target lies."""
    levels: int = Field(default=50, ge=1, lt=1000)
    """The denoising steps of a training picture. Each gives one update."""


class Esd(Guided):
    layers: Literal["x", "u"] = "x"
    """The U-Net layers that are tuned: "x" is cross-attention (ESD-x), "u" the rest (ESD-u)."""
    updates: PositiveInt = 1000
    more_per_concept: int = Field(default=0, ge=0)
    rate: PositiveFloat = 1e-5


class Spm(Guided):
    updates: PositiveInt = 3000
    rate: PositiveFloat = 1e-4
    anchors: PositiveInt = 4
    anchoring: float = Field(default=1000, ge=0)
    """The weight λ of SPM's latent anchoring loss, which preserves unrelated prompts."""
    cosine_gate: bool = True
    """Whether embedding similarity also activates a concept's LoRA, besides shared tokens."""


class Uce(Prompted):
    ridge: PositiveFloat = 0.5
    preserve: float = Field(default=1.0, ge=0)
    """The weight of each preserved phrase, relative to an erased one."""
    nouns: int = Field(default=1000, ge=0)
    """The number of common nouns that are preserved, besides the list's other concepts."""
    guide: str = ""
    """The prompt to whose embedding UCE maps each erased phrase."""
    tokens: Literal["last", "all"] = "last"


class RecipeOverrides(Section):
    """Training settings for dyme's own adapters. None keeps the default of `dyme train`."""

    steps: PositiveInt | None = Field(default=None, alias="updates")
    batch: PositiveInt | None = None
    rate: PositiveFloat | None = None
    rank: PositiveInt | None = None
    projections: str | None = None
    aware: float | None = Field(default=None, ge=0)
    agnostic: float | None = Field(default=None, ge=0)


class Paper(RecipeOverrides):
    projections: str | None = "qkvo"


class Tuning(Section):
    esd: Esd = Esd()
    uce: Uce = Uce()
    spm: Spm = Spm()
    composed: RecipeOverrides = RecipeOverrides()
    paper: Paper = Paper()


def read_tuning(file: Path | None, model: str) -> Tuning:
    """Reads `file`, or else gives the bundled model's tuning, or else the published settings."""
    if not (file := file or BUNDLED.get(model)):
        return Tuning()
    try:
        return Tuning.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        raise DymeError(f"{file}, {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    except ValueError as error:
        raise DymeError(f"{file} is not TOML in UTF-8: {error}.") from error
