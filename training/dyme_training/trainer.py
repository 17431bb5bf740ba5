"""Trains and verifies adapters a group at a time, leaving those already published as they are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from accelerate.utils import gather_object

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.composition import COMPOSITIONS
from dyme.erasure.selection import Target
from dyme.judge.judge import Judge
from dyme.models.family import ModelFamily
from dyme.models.lora import Lora
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.bucket import Bucket
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Entry, Release, Verification
from dyme_adapters.store import Store
from dyme_training.descent import Descent, batch_size
from dyme_training.examples import Cast
from dyme_training.instant import Solution, instant
from dyme_training.pending import suits
from dyme_training.retain import RetainSet
from dyme_training.scope import Scope
from dyme_training.settings import Progress, TrainSettings
from dyme_training.verification import Candidate, Verifier

SOLVED_TOGETHER = 160
MOST_LISTED, MOST_FROZEN, MOST_RELATIVES = 256, 48, 128
"""Samples of the scope, for the retain set, for training and for verification."""
UNVERIFIED = Verification("unverified", COMPOSITIONS, reason="There was no judge.")

Item = TypeVar("Item")


class Trainer:
    def __init__(
        self,
        model: ModelFamily,
        store: Store,
        judge: Judge | None,
        settings: TrainSettings,
        checkpoints: Path | None = None,
        report: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.model, self.store, self.judge, self.settings = model, store, judge, settings
        self.descend = Descent(model, settings, Bucket(checkpoints) if checkpoints else None)
        self._report = report
        self._done, self._total = 0, 0

    def train(
        self, hierarchy: Hierarchy, release: Release, concepts: Sequence[Concept]
    ) -> Iterator[dict[str, Entry]]:
        """Verified batches for `Release.merge`, with their files already in the store.

        A concept whose adapter still suits it is only verified again.
        """
        scope, recipe = Scope(self.store, hierarchy, release), self.settings.recipe
        self._done, self._total = 0, len(concepts)
        size = max(1, batch_size(self.model, self.settings) // 2)
        if recipe == "instant":
            size = 4 if self.judge else SOLVED_TOGETHER
        for chunk in _batches(concepts, SOLVED_TOGETHER):
            self._tell("solving")
            solution = self._solve(scope, chunk)
            loras = dict(zip(chunk, solution.loras, strict=True))
            nouns = self._recognised(solution.bystanders)
            scope.draft([self._adapter(concept, lora) for concept, lora in loras.items()])
            for group in _batches(chunk, size):
                made = {c: self.store.adapter(d) for c in group if (d := self._kept(scope, c))}
                if learners := [concept for concept in group if concept not in made]:
                    starts = [loras[concept] for concept in learners]
                    trained = self._improve(scope, learners, starts, solution)
                    made |= zip(learners, map(self._adapter, learners, trained), strict=True)
                entries = self._entries(scope, made, nouns)
                scope.release_so_far = scope.release_so_far.merge(entries)
                self._done += len(group)
                self._tell("publishing")
                yield entries

    def admit(
        self, hierarchy: Hierarchy, release: Release, adapters: Sequence[Adapter]
    ) -> dict[str, Entry]:
        """Check and verify adapters that were made elsewhere."""
        made = {}
        for adapter in adapters:
            if adapter.manifest.concept not in hierarchy:
                raise AdapterRefused(f'"{adapter.manifest.name}" is not listed. List it first.')
            LoadedAdapter.of(adapter, self.model)
            made[hierarchy[adapter.manifest.concept]] = adapter
        scope = Scope(self.store, hierarchy, release)
        scope.draft(adapters)
        self._done, self._total = 0, len(made)
        nouns = (
            self._recognised(self._solve(scope, list(made)).bystanders)
            if self.judge and made
            else []
        )
        return self._entries(scope, made, nouns)

    def _solve(self, scope: Scope, concepts: Sequence[Concept]) -> Solution:
        listed = [*concepts, *scope.neighbours(concepts, MOST_LISTED)]
        return instant(
            self.model, RetainSet.of(self.model.text), concepts, listed, self.settings.rank
        )

    def _recognised(self, nouns: Sequence[str]) -> Sequence[str]:
        if not self.judge:
            return nouns
        return Verifier(self.model, self.store, self.judge, self.settings).recognised(nouns)

    def _kept(self, scope: Scope, concept: Concept) -> str:
        """The digest of its published adapter, if that needs no training."""
        entry = scope.release_so_far.entries.get(concept.id)
        keep = entry and suits(entry, concept, self.settings.recipe) and scope.usable(entry.digest)
        return entry.digest if entry and keep else ""

    def _improve(
        self, scope: Scope, learners: Sequence[Concept], starts: Sequence[Lora], solution: Solution
    ) -> Sequence[Lora]:
        if self.settings.recipe == "instant":
            return starts
        targets = scope.targets(scope.neighbours(learners, MOST_FROZEN))
        frozen = [
            LoadedAdapter.of(scope.adapter(t.digest), self.model).float32() for _, t in targets
        ]
        cast = Cast(learners, [concept for concept, _ in targets], solution.bystanders)
        afresh, share = self.settings.recipe == "paper", 0.5 if self.judge else 1.0
        return self.descend(
            cast,
            [{}] * len(learners) if afresh else starts,
            frozen,
            None if afresh else solution.retained,
            lambda done: self._tell("training", share * done * len(learners)),
        )

    def _entries(
        self, scope: Scope, made: Mapping[Concept, Adapter], nouns: Sequence[str]
    ) -> dict[str, Entry]:
        """Under several processes, each verifies its share."""
        verify = self.judge and Verifier(self.model, scope, self.judge, self.settings)
        accelerator, entries = self.descend.accelerator, []
        mine = list(made.items())[accelerator.process_index :: accelerator.num_processes]
        for number, (concept, adapter) in enumerate(mine):
            trained = 0 if self.settings.recipe == "instant" else len(made)
            self._tell("verifying", (trained + number) / (1 + bool(trained)))
            digest, recipe = self.store.put_adapter(adapter), adapter.manifest.recipe
            verdict = UNVERIFIED
            if verify:
                images = self.settings.images or (8 if recipe == "instant" else 24)
                verdict = verify(self._candidate(scope, concept, digest), nouns, images)
            entry = Entry(digest, concept.name, recipe, verdict, concept.kind, concept.substitute)
            entries.append(
                (concept.id, _with_history(entry, scope.release_so_far.entries.get(concept.id)))
            )
        return dict(gather_object(entries))

    def _candidate(self, scope: Scope, concept: Concept, digest: str) -> Candidate:
        below = scope.hierarchy.under(concept.id)[1:]
        signs = [concept, *(node for node in below if scope.hierarchy.is_leaf(node.id))]
        relatives = scope.targets(scope.relatives(concept, MOST_RELATIVES))
        return Candidate(concept, Target(concept.id, concept.name, digest), signs, relatives)

    def _adapter(self, concept: Concept, lora: Lora) -> Adapter:
        manifest = Manifest(
            concept.id, concept.name, self.model.facts.fingerprint, self.settings.recipe
        )
        layers = {p: Factors(*(m.half().cpu().numpy() for m in d)) for p, d in lora.items()}
        return Adapter(manifest, layers)

    def _tell(self, stage: str, under_way: float = 0) -> None:
        self._report(Progress(stage, self._done + under_way, self._total))


def _with_history(entry: Entry, earlier: Entry | None) -> Entry:
    """An adapter that is verified again keeps the compositions that it has already passed under."""
    if not earlier or earlier.digest != entry.digest or not earlier.verification.tried:
        return entry
    old, new = earlier.verification, entry.verification
    passed = tuple(sorted({*old.compositions, *new.compositions}))
    tried = tuple(sorted({*old.tried, *new.tried}))
    return replace(entry, verification=replace(old, compositions=passed, tried=tried))


def _batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
