"""Each method by its name, ready to be asked for a scope. Nothing is trained until it is asked."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dyme.engine.engine import Engine
from dyme.erasure.composition import Composition
from dyme.evaluation import methods
from dyme.evaluation.methods import Easel, Eraser, Method, Reader
from dyme.evaluation.suites import Suite
from dyme.evaluation.trials import Scope
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.baselines.adapters import release_for
from dyme_training.baselines.esd import esd
from dyme_training.baselines.spm import spm
from dyme_training.baselines.study import METHODS, Study
from dyme_training.baselines.uce import UceEditor
from dyme_training.baselines.workshop import Workshop
from dyme_training.settings import TrainSettings

Erasers = Callable[[Scope], Eraser | None]
ABLATIONS: dict[str, tuple[dict[str, Any], Composition]] = {
    "config-full": ({}, "average"),
    "config-1-merge": ({}, "fused"),
    "config-1-switch": ({}, "switch"),
    "config-2": ({"aware": 0}, "average"),
    "config-3": ({"agnostic": 0}, "average"),
    "config-4": ({"aware": 0, "agnostic": 0}, "average"),
    "config-5": ({"aware": 0, "pbo": True}, "average"),
    "config-6": ({"pbo": True}, "average"),
}
"""The paper's Table 4: what each changes in the `paper` recipe, and how it is composed."""


@dataclass(frozen=True)
class Lineup:
    workshop: Workshop
    study: Study
    suite: Suite
    read: Reader
    trained: Store | None

    def method(self, name: str, scopes: Sequence[Scope]) -> Method:
        """`scopes` are all those that it will be asked for."""
        if name not in self.study.methods:
            return Method(name, name, partial(self._checkpoint, self.study.checkpoints[name]))
        return Method(name, METHODS[name][0], self._erasers(name, scopes), name == "guarded")

    def _erasers(self, name: str, scopes: Sequence[Scope]) -> Erasers:
        workshop, tuning, served = self.workshop, self.study.tuning, self.study.served
        served = replace(served, **tuning.composed.model_dump(exclude_none=True))
        match name:
            case "none":
                return methods.untouched
            case "delete":
                return partial(methods.deleting, self.read)
            case "negative":
                return partial(methods.negating, self.read)
            case "esd":
                return partial(esd, workshop, tuning.esd)
            case "uce":
                return UceEditor(workshop, tuning.uce, [*self.suite.hierarchy.values()])
            case "spm":
                return partial(spm, workshop, tuning.spm)
            case "always-on":
                easel = workshop.easel("adapters", workshop.store)
                return partial(
                    methods.always_on, self._release(scopes, served, self.trained), easel
                )
            case "dyme" | "guarded":
                release = self._release(scopes, served, self.trained)
                return self._composing(release, served.composition, served)
        changes, composition = ABLATIONS["config-full" if name == "paper" else name]
        recipe = tuning.paper.model_dump(exclude_none=True) | changes
        settings = TrainSettings("paper", "average", **recipe)
        return self._composing(self._release(scopes, settings), composition, settings)

    def _release(
        self, scopes: Sequence[Scope], settings: TrainSettings, trained: Store | None = None
    ) -> Release:
        seeded = replace(settings, seed=self.workshop.seed)
        return release_for(self.workshop, self.suite.hierarchy, scopes, seeded, trained)

    def _composing(
        self, release: Release, composition: Composition, settings: TrainSettings
    ) -> Erasers:
        model, store, engine = self.workshop.model, self.workshop.store, settings.engine
        easel = Easel(str(asdict(engine)), lambda: Engine(model, store, engine))
        return partial(methods.composing, self.read, release, composition, easel)

    def _checkpoint(self, pattern: str, scope: Scope) -> Eraser | None:
        source = pattern.replace("{scope}", scope.label)
        if source != pattern and not Path(source).expanduser().is_dir():
            return None
        model = load_model(source, LoadOptions(self.workshop.dtype))
        return methods.static(
            Easel(model.facts.fingerprint, lambda: Engine(model, self.workshop.store))
        )
