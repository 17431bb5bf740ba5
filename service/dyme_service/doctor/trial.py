"""`dyme doctor --trial`: erases one concept from end to end in a scratch store, and times it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from PIL.Image import Image

from dyme.bank import open_bank, open_judge
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme.detection.detector import Detector
from dyme.detection.wording import caption
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure, erasure_for
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme.request import Request
from dyme.sheet import sheet
from dyme_adapters.release import Release, Verification
from dyme_adapters.store import Store
from dyme_service.doctor.diagnosis import Diagnosis
from dyme_service.settings import Settings
from dyme_training.settings import TrainingProgress, bank_progress
from dyme_training.trainer import Trainer

DEFAULT_CONCEPT = Concept(("zebra",), kind="object")
"""The concept that the trial erases when no list is given, since any model can draw it."""


def run_trial(
    settings: Settings,
    listed: Hierarchy,
    scratch: Store,
    report: Callable[[TrainingProgress], None],
) -> Iterator[tuple[str, Diagnosis]]:
    """Load the model, train an adapter and draw with it, yielding each stage's result."""
    concept = replace(next(iter(listed.leaves), DEFAULT_CONCEPT), pictures=())
    began = time.monotonic()
    model = load_model(settings.model, settings.loading)
    loaded = time.monotonic()
    store, rate = Store(settings.store_url), settings.false_alarms
    judge = open_judge(settings.judge, model, store, bank_progress(report), false_alarms=rate)
    text = f"The model loaded on {model.device} in {_duration(loaded - began)}"
    if judge:
        open_bank(judge, Engine(model, scratch), bank_progress(report))
        text += f", and the judge with its bank in {_duration(time.monotonic() - loaded)}"
    yield "start", Diagnosis("ok", f"{text}.")

    stages, began = dict[str, float](), time.monotonic()

    def note(progress: TrainingProgress) -> None:
        stages.setdefault(progress.stage, time.monotonic())
        report(progress)

    hierarchy, release = Hierarchy([concept]), Release(model.facts.fingerprint)
    training = replace(settings.training, recipe="instant")
    (entries,) = Trainer(model, scratch, judge, training, None, note).train(
        hierarchy, release, [concept]
    )
    first, each = time.monotonic() - began, time.monotonic() - stages["verifying"]
    seen = entries[concept.id].verification
    yield "adapter", _verdict(concept, seen)
    if seen.status == "failed":
        return

    yield "picture", _picture(model, judge, scratch, release.merge(entries), concept, settings)
    text = f"It is in force at once, and one concept is erased in {_duration(first)}."
    if judge:
        count = len(listed) if len(listed) > 1 else 100
        text += f" Each further name takes {_duration(each)} to verify, so {count:,} names take"
        text += f" about {_duration(first + each * (count - 1))} at this pace."
    yield "takedown", Diagnosis("ok", text)


def _verdict(concept: Concept, seen: Verification) -> Diagnosis:
    text = f'The verdict for "{concept.name}" is {seen.status}.'
    if seen.images:
        text += f" It showed in {seen.shown_before} of {seen.images} pictures without the adapter,"
        text += f" and in {seen.shown_after} with it."
    if seen.status == "passed":
        return Diagnosis("ok", text)
    return Diagnosis("fail" if seen.status == "failed" else "warn", f"{text} {seen.reason}")


def _picture(
    model: ModelFamily,
    judge: Detector | None,
    store: Store,
    release: Release,
    concept: Concept,
    settings: Settings,
) -> Diagnosis:
    """Draw the concept with and without its adapter, and save the two pictures side by side."""
    prompt = caption(replace(concept, match="named"))
    subset = Resolver(Hierarchy([concept])).resolve(prompt, [concept.id])
    erasure = erasure_for(subset, release, settings.composition, any_composition=not judge)
    engine, began = Engine(model, store, settings.engine), time.monotonic()
    erased = _draw(engine, subset.prompt, erasure)
    seconds = time.monotonic() - began
    with tempfile.NamedTemporaryFile(prefix="dyme-trial-", suffix=".png", delete=False) as file:
        sheet([[_draw(engine, prompt, Erasure()), erased]]).save(file, "PNG")
    text = (
        f'"{prompt}" took {_duration(seconds)}. {file.name} has it bare, and erased on the right.'
    )
    if judge and judge.hits(erased, [concept], release):
        return Diagnosis("warn", f"{text} The judge still sees it, so the guard would step in.")
    return Diagnosis("ok", text)


def _draw(engine: Engine, prompt: str, erasure: Erasure) -> Image:
    return engine.draw([engine.plan(Request(prompt), erasure)], safety_checker=False)[0].require()


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
