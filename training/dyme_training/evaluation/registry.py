"""Builds each method from its name. Nothing is trained until a scope is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.erasure.composition import Composition
from dyme.models.loading import load_model
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.evaluation import methods
from dyme_training.evaluation.baselines.ac import ac
from dyme_training.evaluation.baselines.adapters import release_for
from dyme_training.evaluation.baselines.context import BaselineContext
from dyme_training.evaluation.baselines.esd import esd
from dyme_training.evaluation.baselines.finetuning import fine_tuned
from dyme_training.evaluation.baselines.fmn import fmn
from dyme_training.evaluation.baselines.mace import mace
from dyme_training.evaluation.baselines.salun import salun
from dyme_training.evaluation.baselines.spm import spm
from dyme_training.evaluation.baselines.uce import UceEditor
from dyme_training.evaluation.methods import EngineFactory, Eraser, Method, ScopeResolver
from dyme_training.evaluation.study import METHODS, Study
from dyme_training.evaluation.suites import Suite, name_only
from dyme_training.evaluation.trials import EvalScope
from dyme_training.settings import TrainSettings

Erasers = Callable[[EvalScope], Eraser | None]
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
class MethodRegistry:
    """The methods of one study, on one list."""

    context: BaselineContext
    study: Study
    suite: Suite
    read: ScopeResolver
    trained: Store | None
    judge: Detector | None

    def method(self, name: str, scopes: Sequence[EvalScope]) -> Method:
        """Builds the method `name`, which will be asked for each of `scopes`."""
        if name not in self.study.methods:
            return Method(name, name, partial(self._checkpoint, self.study.checkpoints[name]))
        return Method(name, METHODS[name][0], self._erasers(name, scopes))

    @property
    def _settings(self) -> TrainSettings:
        return replace(
            self.study.served, **self.study.tuning.composed.model_dump(exclude_none=True)
        )

    def _served(self, scopes: Sequence[EvalScope]) -> Release:
        """dyme's own release: verified and calibrated, as a server's is."""
        hierarchy = self.suite.hierarchy
        return release_for(
            self.context, hierarchy, scopes, self._settings, self.trained, self.judge
        )

    def _erasers(self, name: str, scopes: Sequence[EvalScope]) -> Erasers:
        context, tuning, served = self.context, self.study.tuning, self._settings
        match name:
            case "none":
                return methods.untouched
            case "delete":
                return partial(methods.deleting, self.read)
            case "replace":
                return partial(methods.replacing, self.read, self._served(scopes))
            case "negative":
                return partial(methods.negating, self.read)
            case "gateway":
                return partial(methods.gateway, self.read)
            case "esd" | "ac" | "fmn" | "salun" | "mace":
                return partial(self._fine_tuned, name)
            case "uce":
                return UceEditor(context, tuning.uce, [*self.suite.hierarchy.values()])
            case "spm":
                return partial(spm, context, tuning.spm)
            case "always-on":
                factory = context.engine_factory("adapters", context.store)
                return partial(methods.always_on, self._served(scopes), factory)
            case "dyme" | "guarded":
                how = self._served(scopes), served.composition, self._factory(served)
                return partial(methods.composing, self.read, *how, guarded=name == "guarded")
        changes, composition = ABLATIONS["config-full" if name == "paper" else name]
        recipe = tuning.paper.model_dump(exclude_none=True) | changes
        settings = TrainSettings("paper", "average", **recipe)
        release = release_for(context, self.suite.hierarchy, scopes, settings)
        factory = self._factory(settings)
        return partial(methods.composing, self.read.sure, release, composition, factory)

    def _fine_tuned(self, name: str, scope: EvalScope) -> Eraser:
        context, tuning = self.context, self.study.tuning
        erased = {concept.id for concept in scope.concepts}
        spared = [name_only(c) for c in self.suite.hierarchy.leaves if c.id not in erased]
        train = {
            "esd": partial(esd, context, tuning.esd, scope),
            "ac": partial(ac, context, tuning.ac, scope),
            "fmn": partial(fmn, context, tuning.fmn, scope),
            "salun": partial(salun, context, tuning.salun, scope, spared),
            "mace": partial(mace, context, tuning.mace, scope, spared),
        }[name]
        recipe = getattr(tuning, name).model_dump(), scope.label, [c.name for c in spared]
        return fine_tuned(context, context.key(name, *recipe), train)

    def _factory(self, settings: TrainSettings) -> EngineFactory:
        model, store, engine = self.context.model, self.context.store, settings.engine
        return EngineFactory(str(asdict(engine)), lambda: Engine(model, store, engine))

    def _checkpoint(self, pattern: str, scope: EvalScope) -> Eraser | None:
        source = pattern.replace("{scope}", scope.label)
        if source != pattern and not Path(source).expanduser().is_dir():
            return None
        model = load_model(source, self.context.options)
        return methods.static(
            EngineFactory(model.facts.fingerprint, lambda: Engine(model, self.context.store))
        )
