"""Saves the group that is being trained, so that a run which is killed can go on from there."""

import io
import time
from collections.abc import Sequence
from contextlib import suppress

import torch

from dyme.concepts.concept import Concept
from dyme.models.family import ModelFamily
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import NotStored
from dyme_training import processes
from dyme_training.recipes.stack import AdapterStack
from dyme_training.settings import ROUND, TrainSettings

FORMAT = 2
"""The version in a checkpoint's name. Format 1 hashed more settings, and has the same contents."""
FORMAT_1_BRANCHES = 2
"""The default of `max_branches` when format 1 was written."""
SECONDS = 20.0
"""The time between saves, which is the most that a killed run loses."""
CONCEPT_FIELDS = ("path", "aliases", "descriptions", "substitute", "kind", "match", "id")
SHAPE_SETTINGS = ("recipe", "rank", "projections", "steps", "batch", "pairs", "seed")
LOSS_SETTINGS = ("rate", "aware", "agnostic", "pbo")


def checkpoint_key(
    model: ModelFamily,
    settings: TrainSettings,
    learners: Sequence[Concept],
    stack: AdapterStack,
    bucket: Bucket | None,
) -> str:
    """Name a group's checkpoint by all that decides its weights.

    If `bucket` has that group under its name of format 1, the file is renamed.
    """
    concepts = [{name: getattr(each, name) for name in CONCEPT_FIELDS} for each in learners]
    # Factors are padded to the widest frozen adapter's rank, so their shapes count too.
    layers = (
        each for p, each in zip(stack.ranks, stack.layers, strict=True) if p != model.pooled_layer
    )
    shapes = [matrix.shape for layer in layers for matrix in layer.parameters()]
    deciding = {name: getattr(settings, name) for name in (*SHAPE_SETTINGS, *LOSS_SETTINGS)}

    def named(format: int, hashed: dict[str, object]) -> str:
        run = [model.facts.fingerprint, hashed, concepts, shapes]
        return f"{format}-{digest_of(canonical_json(run).encode())}.pt"

    key = named(FORMAT, deciding)
    for branches in {settings.engine.max_branches, FORMAT_1_BRANCHES}:
        former = named(1, deciding | _also_in_format_1(settings, branches))
        if bucket and not processes.rank():
            with suppress(NotStored):
                bucket.put(key, bucket.get(former))
                bucket.delete(former)
    return key


def _also_in_format_1(settings: TrainSettings, branches: int) -> dict[str, object]:
    engine = settings.engine
    return {
        **{name: getattr(settings, name) for name in ("composition", "images", "removes", "keeps")},
        "steps": settings.steps or ROUND,
        "engine": {
            **{name: getattr(engine, name) for name in ("relevance", "max_rows")},
            "max_branches": branches,
            "negate_names": engine.remove_names,
            "cache_bytes": engine.cache_bytes or 2**30,
        },
    }


class Checkpoint:
    """One group's step, weights and optimiser state. Only the first process uses the file."""

    def __init__(
        self, bucket: Bucket | None, key: str, stack: AdapterStack, optimizer: torch.optim.Optimizer
    ) -> None:
        self._bucket, self._key = None if processes.rank() else bucket, key
        self._stack, self._optimizer, self._saved = stack, optimizer, time.monotonic()

    def resume(self) -> int:
        """Loads the file if there is one, starts every process alike, and gives the next step."""
        step = 0
        if self._bucket:
            with suppress(NotStored):
                step = self._load(self._bucket.get(self._key))
        if processes.count() > 1:
            return self._load(processes.gathered(self._bytes(step))[0])
        return step

    def save_if_due(self, step: int) -> None:
        if self._bucket and time.monotonic() - self._saved > SECONDS:
            self._bucket.put(self._key, self._bytes(step))
            self._saved = time.monotonic()

    def delete(self) -> None:
        if self._bucket:
            with suppress(NotStored):
                self._bucket.delete(self._key)

    def _bytes(self, step: int) -> bytes:
        file = io.BytesIO()
        torch.save((step, self._stack.state_dict(), self._optimizer.state_dict()), file)
        return file.getvalue()

    def _load(self, data: bytes) -> int:
        try:
            step, weights, moments = torch.load(io.BytesIO(data), "cpu", weights_only=True)
        except Exception:  # a damaged file raises a dozen kinds, and costs only this group's start
            return 0
        # A file may lack the pooled layer, which comes last. That layer then starts afresh.
        self._stack.load_state_dict(weights, strict=False)
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments["state"]})
        return step
