"""The training worker: it makes and publishes an adapter for each listed concept."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from dyme.concepts.concept import Concept
from dyme_adapters.errors import DymeError, StoreError
from dyme_adapters.release import Entry
from dyme_adapters.store import Store
from dyme_service.db.database import DatabaseUnavailable
from dyme_service.errors import PolicyBehind
from dyme_service.jobs.registry import Activity
from dyme_service.policy.policies import Policies
from dyme_service.releases.adoption import Adoption
from dyme_service.releases.demand import Demand
from dyme_service.releases.in_force import Releases
from dyme_service.releases.incremental import Select
from dyme_service.threads import release_team
from dyme_service.workers.training.lease import TrainingLease
from dyme_service.workers.training.queue import Assignment, TrainingQueue
from dyme_training.settings import DoesNotFit, TrainingProgress, TrainSettings, fallback_warning

if TYPE_CHECKING:
    from dyme.detection.detector import Detector
    from dyme.engine.scheduler import Scheduler
    from dyme.models.family import ModelFamily

Train = Callable[[Assignment, Callable[[TrainingProgress], None]], Iterable[dict[str, Entry]]]
OUTAGES = (StoreError, DatabaseUnavailable, PolicyBehind)
log = structlog.get_logger()


def trainer_for(
    model: "ModelFamily",
    store: Store,
    judge: "Detector | None",
    checkpoints: Path,
    scheduler: "Scheduler | None" = None,
) -> Train:
    """The function that carries out an assignment with the real trainer."""
    from dyme_training.trainer import Trainer

    def train(
        work: Assignment, report: Callable[[TrainingProgress], None]
    ) -> Iterable[dict[str, Entry]]:
        trainer = Trainer(model, store, judge, work.settings, checkpoints, report, scheduler)
        return trainer.train(work.hierarchy, work.release, work.concepts)

    return train


class _Interrupted(Exception):
    """Raised through the trainer, to stop it or to turn it to something more urgent."""


class TrainingWorker:
    """Trains and publishes what one model's release lacks, while it holds that model's lease."""

    def __init__(
        self,
        policies: Policies,
        releases: Releases,
        demand: Demand,
        fingerprint: str,
        settings: TrainSettings,
        train: Train,
        stop: threading.Event,
        *,
        judged: bool = False,
        unmeasured: Select | None = None,
        poll: float = 0.5,
    ) -> None:
        self._policies, self._releases, self._demand = policies, releases, demand
        self._fingerprint = fingerprint
        self._queue_for = partial(TrainingQueue, fingerprint, judged=judged, unmeasured=unmeasured)
        self._queue = self._queue_for(settings)
        self._train, self._stop, self._poll = train, stop, poll
        self._adoption = Adoption(policies, releases, fingerprint, settings.composition)
        self._lease = TrainingLease(policies.database, fingerprint)
        self._idle_under: int | None = None
        self._width = sys.maxsize
        """The most concepts in one attempt. Failures halve it, until the culprit stands alone."""

    def run(self) -> None:
        trouble = ""
        with self._lease.kept():
            while not self._stop.is_set():
                try:
                    busy, trouble = self._lease.held and self.advance(), ""
                except Exception as error:
                    if str(error) != trouble:
                        foreseen = isinstance(error, DymeError)
                        log.warning("training_paused", error=str(error), exc_info=not foreseen)
                    busy, trouble = False, str(error)
                if not busy:
                    release_team()
                    self._stop.wait(self._poll * (4 if trouble else 1))

    def advance(self) -> bool:
        """Train the most urgent concepts, until others overtake them. False if none is waiting."""
        self._adoption.run()
        version = self._policies.current().version
        work = None if version == self._idle_under else self._next()
        if work is None:
            self._idle_under, self._width = version, sys.maxsize
            return False
        work = replace(work, concepts=work.concepts[: self._width])
        remaining = list(work.concepts)
        self._lease.activity = Activity(work.recipe, "starting", 0, len(remaining))
        log.info("training_started", recipe=work.recipe, concepts=len(remaining))
        try:
            self._carry_out(work, remaining)
            self._width *= 2
        except _Interrupted:
            log.info("training_interrupted", recipe=work.recipe)
        except OUTAGES:
            raise
        except Exception as error:
            if isinstance(error, DoesNotFit) and work.recipe != "instant":
                self._settle_on_instant(work.settings)
                return True
            foreseen = isinstance(error, DymeError)
            log.error("training_failed", error=str(error), exc_info=not foreseen)
            self._width = max(1, len(remaining) // 2)
            if len(remaining) == 1:
                self._fail(work, remaining, str(error) if foreseen else repr(error))
        finally:
            self._lease.activity = Activity()
        return True

    def _settle_on_instant(self, settings: TrainSettings) -> None:
        """Give up a recipe until this worker restarts. Its device is at fault, and no concept."""
        self._queue = self._queue_for(replace(settings, recipe="instant"))
        self._lease.warning = fallback_warning(settings.recipe)
        log.warning("training_does_not_fit", recipe=settings.recipe, advice=self._lease.warning)

    def _carry_out(self, work: Assignment, remaining: list[Concept]) -> None:
        """Publish each batch as it comes, and strike its concepts from `remaining`."""
        for batch in self._train(work, self._watcher(work)):
            self._releases.publish(self._fingerprint, batch, work.settings.composition)
            failed = [c for c, entry in batch.items() if entry.verification.status == "failed"]
            log.info("training_published", recipe=work.recipe, concepts=len(batch), failed=failed)
            # A concept whose imported adapter failed is rightly due again, to be trained.
            imports = {id for id in failed if batch[id].recipe == "imported"}
            done = batch.keys() - imports
            remaining[:] = [concept for concept in remaining if concept.id not in batch]
            after = self._next()
            due = after.concepts if after and after.recipe == work.recipe else ()
            # Whatever is still due, for the same reason and list, would be trained again and again.
            if after and after.stage == work.stage and after.hierarchy is work.hierarchy:
                stuck = [concept for concept in due if concept.id in done]
                self._fail(work, stuck, "Its adapter did not satisfy the recipe.")
            if list(due[: len(remaining)]) != remaining:
                return
        self._fail(work, remaining, "It made no adapter.")

    def _watcher(self, work: Assignment) -> Callable[[TrainingProgress], None]:
        """A progress callback that interrupts training for a stop, or for a new upload."""
        checked, version = time.monotonic(), None

        def report(progress: TrainingProgress) -> None:
            nonlocal checked, version
            self._lease.activity = Activity(work.recipe, **vars(progress))
            if self._stop.is_set():
                raise _Interrupted
            if work.recipe == "instant" or time.monotonic() < checked + self._poll:
                return
            checked = time.monotonic()
            with suppress(*OUTAGES):
                if (latest := self._policies.current().version) != version:
                    urgent, version = self._next(), latest
                    if urgent is None or urgent.recipe != work.recipe:
                        raise _Interrupted

        return report

    def _fail(self, work: Assignment, concepts: Iterable[Concept], reason: str) -> None:
        for concept in concepts:
            self._releases.fail(self._fingerprint, concept.id, work.recipe, reason)

    def _next(self) -> Assignment | None:
        policy, held = self._policies.current(), self._releases.holds(self._fingerprint)
        return self._queue.next(policy, held, self._demand.asked_for())
