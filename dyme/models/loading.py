"""From a checkpoint to the family that runs it."""

from dyme.models.checkpoint import read_checkpoint
from dyme.models.family import ModelFamily
from dyme.models.options import LoadOptions


def load_model(source: str, options: LoadOptions | None = None) -> ModelFamily:
    """`source` is "demo", a hub id or a diffusers folder."""
    return ModelFamily(*read_checkpoint(source, (options or LoadOptions()).dtype))
