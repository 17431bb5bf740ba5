"""What is refused at the door, so that a caller hears at once and no worker's time is spent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from dyme import demo
from dyme.concepts.resolution import Resolution
from dyme.erasure.selection import erasure_for
from dyme.errors import ConceptBlocked
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.errors import Forbidden
from dyme_service.jobs.params import GenerationParams, nearest_size
from dyme_service.policy.desk import Desk
from dyme_service.policy.snapshot import Policy
from dyme_service.settings import Settings
from dyme_service.workers.registry import WorkerCapabilities, WorkerRegistry


class Admission:
    def __init__(self, desk: Desk, registry: WorkerRegistry, settings: Settings) -> None:
        self._desk, self._registry, self._settings = desk, registry, settings

    def check(self, params: GenerationParams, caller: Actor) -> None:
        """Raises unless some worker could run the order under the policy in force."""
        if params.composition is not None and caller.role != "admin":
            refusal = Forbidden("Only an admin key may choose the composition. Leave it out.")
            refusal.param = "composition"
            raise refusal
        params.check(self._settings)
        policy = self._desk.policies.current()
        subset = policy.resolve(params.prompt, caller.tenant, params.erase)
        with self.noting_demand(subset):
            if workers := self._registry.expected():
                self.first_able(workers, params, subset, policy)
            elif subset.members:
                self._check_any_release(subset, policy)

    def sized(
        self, params: GenerationParams, width: int, height: int
    ) -> tuple[GenerationParams, list[str]]:
        """The order at the nearest size that can be made, with a warning if that is another."""
        if not (workers := self._registry.expected()):
            return params, ["size was ignored, since no worker has said yet what its model makes."]
        made = nearest_size(width, height, workers[0].facts, self._settings)
        warning = f"size {width}x{height} was changed to the nearest, {made[0]}x{made[1]}."
        return replace(params, width=made[0], height=made[1]), [warning] * (made != (width, height))

    def first_able(
        self,
        workers: list[WorkerCapabilities],
        params: GenerationParams,
        subset: Resolution,
        policy: Policy,
    ) -> WorkerCapabilities:
        """A fleet that is changing model has several. If none will do, the first says why."""
        refusals = []
        for capabilities in workers:
            try:
                params.check_fit(capabilities.facts, self._settings)
                capabilities.erasure(params, subset, policy)
            except DymeError as refusal:
                refusals.append(refusal)
            else:
                return capabilities
        raise refusals[0]

    @contextmanager
    def noting_demand(self, subset: Resolution) -> Iterator[None]:
        """Concepts that callers are refused for are trained first."""
        try:
            yield
        except ConceptBlocked:
            self._desk.demand.note([member.concept.id for member in subset.members])
            raise

    def _check_any_release(self, subset: Resolution, policy: Policy) -> None:
        """No worker has started yet, so the first could bring any model, and adopt any offer."""
        offers = [*self._desk.store.offers(), *Store(demo.STORE).offers()]
        for release in [*policy.releases.values(), *offers]:
            with suppress(ConceptBlocked):
                erasure_for(subset, release, any_composition=True)
                return
        erasure_for(subset, Release(fingerprint=""))
