"""DyME's own adapters for a run: those that a store already has, and the rest trained here."""

from collections.abc import Sequence
from dataclasses import asdict

from dyme.concepts.hierarchy import Hierarchy
from dyme.evaluation.trials import Scope
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.baselines.workshop import Workshop
from dyme_training.pending import suits
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer


def release_for(
    workshop: Workshop,
    hierarchy: Hierarchy,
    scopes: Sequence[Scope],
    settings: TrainSettings,
    trained: Store | None = None,
) -> Release:
    """One adapter for each concept, whatever its scopes. Those trained here are not verified.

    `trained` is only read. A concept that failed verification there is served as it would be:
    by its earlier adapter, or not at all.
    """
    wanted = {concept.id for scope in scopes for concept in scope.concepts}
    fingerprint = workshop.model.facts.fingerprint
    offered = trained.offered(fingerprint) if trained else Release(fingerprint)
    settled = {
        id
        for id, entry in (*offered.entries.items(), *offered.rejected.items())
        if id in wanted and suits(entry, hierarchy[id], settings.recipe)
    }
    release = Release(fingerprint, {id: e for id, e in offered.entries.items() if id in settled})
    for entry in release.entries.values():
        workshop.store.put_adapter((trained or workshop.store).adapter(entry.digest))
    owed = [concept for id, concept in hierarchy.items() if id in wanted - settled]

    key = workshop.key(asdict(settings), hierarchy.to_records(), [c.id for c in owed], release.id)
    if progress := workshop.kept(key):
        release = Release.from_bytes(progress)
    if any(concept.id not in release.entries for concept in owed):
        trainer = Trainer(
            workshop.model,
            workshop.store,
            None,
            settings,
            report=lambda now: workshop.report(f"{now.stage}, {now.done:.0f}/{now.total} concepts"),
        )
        # A resumed run passes those that are done as well, so that the groups fall as they did.
        for batch in trainer.train(hierarchy, release, owed):
            workshop.keep(key, (release := release.merge(batch)).to_bytes())
    return release
