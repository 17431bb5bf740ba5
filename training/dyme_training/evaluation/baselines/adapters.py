"""Gathers dyme's adapters for an evaluation: those in a given store, and the rest newly trained."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.detector import Detector
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.context import BaselineContext
from dyme_training.evaluation.trials import EvalScope
from dyme_training.pending import suits
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer


def release_for(
    context: BaselineContext,
    hierarchy: Hierarchy,
    scopes: Sequence[EvalScope],
    settings: TrainSettings,
    trained: Store | None = None,
    judge: Detector | None = None,
) -> Release:
    """Gives a release with one adapter for each concept of `scopes`, training those that it lacks.

    Those trained here are verified if there is a judge. `trained` is only read. A concept that
    failed verification is served as it would be: by its earlier adapter, or not at all.
    """
    settings = replace(settings, seed=context.seed)
    wanted = {concept.id for scope in scopes for concept in scope.concepts}
    fingerprint = context.model.facts.fingerprint
    offered = trained.offered(fingerprint) if trained else Release(fingerprint)
    settled = {
        id
        for id, entry in (*offered.entries.items(), *offered.rejected.items())
        if id in wanted and suits(entry, hierarchy[id], settings.recipe)
    }
    release = Release(fingerprint, {id: e for id, e in offered.entries.items() if id in settled})
    for entry in release.entries.values():
        context.store.copy_entry(entry, trained or context.store)
    owed = [concept for id, concept in hierarchy.items() if id in wanted - settled]

    recipe = asdict(settings), hierarchy.to_records(), [c.id for c in owed], release.id
    key = context.key(*recipe, *([judge.fingerprint] if judge else []))
    if progress := context.kept(key):
        release = Release.from_bytes(progress)
    if any(concept.id not in {*release.entries, *release.rejected} for concept in owed):
        trainer = Trainer(
            context.model,
            context.store,
            judge,
            settings,
            report=lambda now: context.report(f"{now.stage}, {now.done:.0f}/{now.total} concepts"),
        )
        # A resumed run passes those that are done as well, so that the groups fall as they did.
        for batch in trainer.train(hierarchy, release, owed):
            context.keep(key, (release := release.merge(batch)).to_bytes())
    return release
