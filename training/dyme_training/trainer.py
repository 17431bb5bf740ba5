"""Trains and verifies adapters a group at a time, leaving those already published as they are."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dyme.bank import Bank, open_bank
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.scheduler import Scheduler
from dyme.erasure.composition import COMPOSITIONS
from dyme.erasure.selection import Target
from dyme.models.family import ModelFamily
from dyme.models.lora import Lora
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.bucket import Bucket
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Entry, Release, Verification
from dyme_adapters.store import Store
from dyme_training import processes
from dyme_training.batching import batches
from dyme_training.drafts import DraftStore
from dyme_training.other_forms import candidates
from dyme_training.pending import listed_words, suits
from dyme_training.recipes.fitting import within_memory
from dyme_training.recipes.gradient import GradientTrainer, batch_size
from dyme_training.recipes.instant import Solution, instant
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.settings import TrainingProgress, TrainSettings, bank_progress
from dyme_training.verification.trial import AdapterUnderTest
from dyme_training.verification.verifier import Verifier

SOLVED_TOGETHER = 160
"""The concepts whose instant adapters come from one closed-form solve."""
VERIFIED_TOGETHER = 4
"""The adapters that are published together, where each needs only verifying."""
MOST_LISTED, MOST_FROZEN, MOST_RELATIVES = 256, 48, 128
"""The most other concepts in a retain set, in a training batch and in a verification.

With these caps, the cost of one adapter does not grow with the list.
"""
UNVERIFIED = Verification("unverified", COMPOSITIONS, reason="There was no judge.")


class Trainer:
    """Makes adapters for one model, by one recipe, and has the judge verify each."""

    def __init__(
        self,
        model: ModelFamily,
        store: Store,
        judge: Detector | None,
        settings: TrainSettings,
        checkpoints: Path | None = None,
        report: Callable[[TrainingProgress], None] = lambda progress: None,
        scheduler: Scheduler | None = None,
    ) -> None:
        """Verification draws through `scheduler`, if the process has one for its requests."""
        self._scheduler = scheduler
        self._bank: Bank | None = None
        self.model, self.store, self.judge, self.settings = model, store, judge, settings
        self.gradient = GradientTrainer(
            model, settings, Bucket(checkpoints) if checkpoints else None
        )
        self._report = report
        self._done, self._total = 0, 0

    def train(
        self, hierarchy: Hierarchy, release: Release, concepts: Sequence[Concept]
    ) -> Iterator[dict[str, Entry]]:
        """Yields verified batches for `Release.merge`, with their files already in the store.

        A concept whose adapter still suits it is only verified again. Raises DoesNotFit if
        the device has too little memory for the recipe.
        """
        drafts, recipe = DraftStore(self.store, hierarchy, release), self.settings.recipe
        self._done, self._total = 0, len(concepts)
        size = max(1, batch_size(self.model, self.settings) // 2)
        if recipe == "instant":
            size = VERIFIED_TOGETHER if self.judge else SOLVED_TOGETHER
        for owed in batches(concepts, SOLVED_TOGETHER):
            chunk = (yield from self._take_over(drafts, owed)) if self.judge else owed
            kept = {concept: digest for concept in chunk if (digest := self._kept(drafts, concept))}
            if len(kept) < len(chunk):
                self._tell("solving")
                solution = self._solve(drafts, chunk)
                loras = dict(zip(chunk, solution.loras, strict=True))
                drafts.hold([self._adapter(concept, lora) for concept, lora in loras.items()])
            for group in batches(chunk, size):
                made = {c: self.store.adapter(kept[c]) for c in group if c in kept}
                if learners := [concept for concept in group if concept not in made]:
                    starts = [loras[concept] for concept in learners]
                    trained = self._improve(drafts, learners, starts, solution)
                    made |= zip(learners, map(self._adapter, learners, trained), strict=True)
                yield self._finished(drafts, self._entries(drafts, made))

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
        drafts = DraftStore(self.store, hierarchy, release)
        drafts.hold(adapters)
        self._done, self._total = 0, len(made)
        return self._entries(drafts, made)

    def _take_over(
        self, drafts: DraftStore, concepts: Sequence[Concept]
    ) -> Generator[dict[str, Entry], None, Sequence[Concept]]:
        """Yield the adapters of the model's other forms that pass. Return the concepts left."""
        recipe, taken = self.settings.recipe, set[str]()
        found = candidates(self.model, self.store, drafts.release_so_far, concepts, recipe)
        drafts.hold(list(found.values()))
        for group in batches(found.items(), VERIFIED_TOGETHER):
            entries = self._entries(drafts, dict(group))
            if passed := {id: e for id, e in entries.items() if e.verification.status == "passed"}:
                taken |= passed.keys()
                yield self._finished(drafts, passed)
        return [concept for concept in concepts if concept.id not in taken]

    def _finished(self, drafts: DraftStore, entries: dict[str, Entry]) -> dict[str, Entry]:
        """Count a batch as done, so that later groups are trained and verified beside it."""
        drafts.release_so_far = drafts.release_so_far.merge(entries)
        self._done += len(entries)
        self._tell("publishing")
        return entries

    def _solve(self, drafts: DraftStore, concepts: Sequence[Concept]) -> Solution:
        listed = [*concepts, *drafts.neighbours(concepts, MOST_LISTED)]
        return within_memory(lambda _: instant(self.model, concepts, listed, self.settings.rank))

    def _kept(self, drafts: DraftStore, concept: Concept) -> str:
        """The digest of a concept's published adapter, if that needs no training."""
        entry = drafts.release_so_far.entries.get(concept.id)
        keep = entry and suits(entry, concept, self.settings.recipe) and drafts.usable(entry.digest)
        return entry.digest if entry and keep else ""

    def _improve(
        self,
        drafts: DraftStore,
        learners: Sequence[Concept],
        starts: Sequence[Lora],
        solution: Solution,
    ) -> Sequence[Lora]:
        if self.settings.recipe == "instant":
            return starts
        targets = drafts.targets(drafts.neighbours(learners, MOST_FROZEN))
        adapters = (LoadedAdapter.of(drafts.adapter(t.digest), self.model) for _, t in targets)
        frozen = within_memory(lambda _: [adapter.float32() for adapter in adapters])
        sampler = PromptSampler(
            learners, [concept for concept, _ in targets], solution.bystanders, self.model.text
        )
        afresh, share = self.settings.recipe == "paper", 0.5 if self.judge else 1.0
        return self.gradient(
            sampler,
            [{}] * len(learners) if afresh else starts,
            frozen,
            {} if afresh else solution.bases,
            lambda done: self._tell("training", share * done * len(learners)),
        )

    def _entries(self, drafts: DraftStore, made: Mapping[Concept, Adapter]) -> dict[str, Entry]:
        """Stores and verifies adapters. Under several processes, each verifies its share."""
        verify = None
        if self.judge and made:
            planning = replace(self.settings.engine, substitute="absence")
            engine = Engine(self.model, drafts, planning, shared=self._scheduler)
            self._bank = self._bank or open_bank(self.judge, engine, bank_progress(self._report))
            verify = Verifier(engine, drafts, self.judge, self._bank, self.settings)
        mine, entries = list(made.items())[processes.rank() :: processes.count()], []
        for number, (concept, adapter) in enumerate(mine):
            trained = 0 if self.settings.recipe == "instant" else len(made)
            self._tell("verifying", (trained + number) / (1 + bool(trained)))
            digest, recipe = self.store.put_adapter(adapter), adapter.manifest.recipe
            entry = Entry(
                digest, concept.name, recipe, UNVERIFIED, concept.kind, concept.substitute
            )
            if verify:
                entry = verify(self._candidate(drafts, concept, entry), entry)
            entries.append((concept.id, entry))
        return dict(pair for share in processes.gathered(entries) for pair in share)

    def _candidate(self, drafts: DraftStore, concept: Concept, entry: Entry) -> AdapterUnderTest:
        below = drafts.hierarchy.under(concept.id)[1:]
        signs = [concept, *(node for node in below if drafts.hierarchy.is_leaf(node.id))]
        relatives = drafts.targets(drafts.relatives(concept, MOST_RELATIVES))
        target, listed = Target.of(concept, entry), drafts.hierarchy.guarded
        release, is_listed = drafts.release_so_far, listed_words(drafts.hierarchy)
        return AdapterUnderTest(concept, target, signs, relatives, listed, release, is_listed)

    def _adapter(self, concept: Concept, lora: Lora) -> Adapter:
        manifest = Manifest(
            concept.id, concept.name, self.model.facts.fingerprint, self.settings.recipe
        )
        layers = {p: Factors(*(m.half().cpu().numpy() for m in d)) for p, d in lora.items()}
        return Adapter(manifest, layers)

    def _tell(self, stage: str, under_way: float = 0) -> None:
        self._report(TrainingProgress(stage, self._done + under_way, self._total))
