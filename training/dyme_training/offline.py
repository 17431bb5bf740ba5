"""A training run with no server: each verified group is offered in the store as it is done."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dyme.bank import open_bank, open_judge
from dyme.concepts.hierarchy import Hierarchy
from dyme.engine.engine import Engine
from dyme.erasure.eligibility import eligibility
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme_adapters.release import Entry
from dyme_adapters.store import Store
from dyme_training import processes
from dyme_training.drafts import DraftStore
from dyme_training.pending import pending, uncalibrated, with_listed_stand_in
from dyme_training.settings import (
    DoesNotFit,
    TrainingProgress,
    TrainSettings,
    bank_progress,
    fallback_warning,
)
from dyme_training.trainer import Trainer


@dataclass(frozen=True)
class TrainingSummary:
    """What a run did, and which listed concepts it leaves unserved."""

    attempts: dict[str, Entry]
    """The adapters that this run made or verified."""
    failed: dict[str, Entry]
    """Listed concepts whose latest attempt failed verification, in this run or an earlier one."""
    unfit: dict[str, Entry]
    """Concepts whose adapter is published, and failed under the composition asked for."""
    blocked: set[str]
    warning: str
    """Why `instant` took the place of the recipe that was asked for. Empty if it did not."""


@processes.joined()
def train_offline(
    source: str,
    options: LoadOptions,
    judge_source: str | None,
    hierarchy: Hierarchy,
    store: Store,
    settings: TrainSettings,
    checkpoints: Path,
    retry: bool,
    report: Callable[[TrainingProgress], None],
    references: Callable[[str], bytes],
) -> TrainingSummary | None:
    """Trains and verifies what the store owes the list, and offers each group as it is done.

    `references` gives the file of a reference picture by its digest.
    Under `accelerate launch`, every process but the first gives None.
    """
    model = load_model(source, replace(options, device=processes.own_device(options.device)))
    with processes.first_goes_first():  # it draws the judge's bank
        judge = open_judge(judge_source, model, store, bank_progress(report), references=references)
        if judge:
            open_bank(judge, Engine(model, store), bank_progress(report))
    release = start = processes.gathered(store.offered(model.facts.fingerprint))[0]

    def fits(id: str, entry: Entry) -> bool:
        return eligibility(entry, hierarchy[id], settings.composition, judged=bool(judge)).servable

    usable = DraftStore(store, hierarchy, release).usable
    sound = {id: e for id, e in release.entries.items() if id in hierarchy and usable(e.digest)}
    standing = replace(
        release,
        entries={id: entry for id, entry in sound.items() if fits(id, entry) or not retry},
        rejected={} if retry else release.rejected,
    )
    instant, attempts, warning = replace(settings, recipe="instant"), dict[str, Entry](), ""

    def train(settings: TrainSettings) -> Iterator[dict[str, Entry]]:
        """Train what this run still owes under `settings`, and then verify what is stale."""
        settled = hierarchy.refused.union(attempts)
        rest = {id: concept for id, concept in hierarchy.items() if id not in settled}
        owed, stale = pending(rest, standing, settings, judged=judge is not None), []
        for concept in owed:
            del rest[concept.id]
        if judge:
            relisted = [c for c in with_listed_stand_in(hierarchy, standing) if c.id in rest]
            unmeasured = uncalibrated(rest, standing, judge.fingerprint, model.facts.steps)
            stale = [*dict.fromkeys(relisted + unmeasured)]
        for stage, concepts in ((settings, owed), (instant, stale)):
            trainer = Trainer(model, store, judge, stage, checkpoints, report)
            yield from trainer.train(hierarchy, start.merge(attempts), concepts)

    # The second try begins outside the handler, whose traceback holds the failed run's tensors.
    for tried in (settings, instant):
        try:
            for batch in train(tried):
                attempts |= batch
                if not processes.rank():  # Another run may have added to the offer meanwhile.
                    release = store.offered(release.fingerprint).merge(batch)
                    store.offer(release)
            break
        except DoesNotFit:
            if tried == instant:
                raise
            warning = fallback_warning(settings.recipe)
    erasable = hierarchy.keys() - hierarchy.refused
    failed = {id: entry for id, entry in release.rejected.items() if id in erasable}
    sound |= {id: e for id, e in attempts.items() if e.verification.status != "failed"}
    published = {id: entry for id, entry in release.entries.items() if id in sound}
    unfit = {id: entry for id, entry in published.items() if not fits(id, entry)}
    blocked = (failed.keys() - published.keys()) | unfit.keys()
    return None if processes.rank() else TrainingSummary(attempts, failed, unfit, blocked, warning)
