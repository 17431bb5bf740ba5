"""What a baseline is trained with, and where its weights are kept for a resumed run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import safetensors.torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.erasure.phrases import without_article
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme.models.options import Dtype, LoadOptions
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import NotStored
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.tuning import Prompted
from dyme_training.evaluation.methods import EngineFactory
from dyme_training.evaluation.trials import EvalScope

FORMAT = 1


@dataclass(frozen=True)
class BaselineContext:
    """The model, seed and store that every baseline's training shares."""

    model: ModelFamily
    store: Store
    seed: int = 0
    report: Callable[[str], None] = lambda doing: None

    @property
    def options(self) -> LoadOptions:
        """The load options that give another checkpoint this model's dtype, device and guidance."""
        dtype, facts = cast(Dtype, str(self.model.dtype).removeprefix("torch.")), self.model.facts
        return LoadOptions(dtype, str(self.model.device), guidance_scale=facts.guidance_scale)

    @cached_property
    def float32(self) -> ModelFamily:
        """The model in float32, in which the baselines are trained."""
        if self.options.dtype == "float32":
            return self.model
        return load_model(self.model.facts.name, replace(self.options, dtype="float32"))

    def engine_factory(self, key: str, store: Store) -> EngineFactory:
        return EngineFactory(key, lambda: Engine(self.model, store))

    def key(self, *recipe: object) -> str:
        """A cache key for trained weights: a hash of the model, the seed and `recipe`."""
        return digest_of(canonical_json([self.model.facts.fingerprint, self.seed, recipe]).encode())

    def kept(self, key: str) -> bytes | None:
        try:
            return self.store.bucket.get(f"trained/{FORMAT}-{key}")
        except NotStored:
            return None

    def keep(self, key: str, data: bytes) -> None:
        self.store.bucket.put(f"trained/{FORMAT}-{key}", data)

    def tensors(self, key: str) -> dict[str, Tensor] | None:
        data = self.kept(key)
        return safetensors.torch.load(data) if data else None

    def keep_tensors(self, key: str, tensors: Mapping[str, Tensor]) -> None:
        plain = {name: each.detach().cpu().contiguous().clone() for name, each in tensors.items()}
        self.keep(key, safetensors.torch.save(plain))


def phrases(concept: Concept) -> list[str]:
    """A concept's name, aliases and descriptions. A baseline is trained on each of them.

    The last two lose their article, or the baseline would erase "a" from every other prompt.
    """
    return [concept.name, *map(without_article, (*concept.aliases, *concept.descriptions))]


def other_words(words: Iterable[str], scope: EvalScope) -> list[str]:
    """The `words` that a baseline may preserve: all but the scope's phrases, in any case."""
    erased = {phrase.casefold() for concept in scope.concepts for phrase in phrases(concept)}
    return [each for each in words if each.casefold() not in erased]


def prompts(concept: Concept, settings: Prompted) -> list[str]:
    return [template.format(words) for words in phrases(concept) for template in settings.prompts]
