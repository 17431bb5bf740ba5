"""The one loop from a request to a guarded picture: resolve, plan, draw, detect, escalate.

The server, `Pipeline`, the gateway, evaluation and the benchmarks all run it. They differ only in
the `Backend` that draws and looks for them. A process without torch can import it.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Member, Resolution
from dyme.detection.holding import calibration_of, held_by
from dyme.detection.results import Hit
from dyme.detection.verdict import UNDESCRIBED
from dyme.erasure.composition import Composition
from dyme.erasure.filtering import filter_for
from dyme.erasure.guard import MAX_REDRAWS, GuardVerdict, HitOutcome, refusal, reseeded
from dyme.erasure.input_check import InputCheck
from dyme.erasure.plan import Plan
from dyme.erasure.selection import Erasure, erased_members, erasure_for
from dyme.errors import ConceptBlocked
from dyme.inputs import InputPicture
from dyme.request import Request
from dyme_adapters.release import Release

if TYPE_CHECKING:
    from dyme.models.decoder import Picture

Hits = Mapping[str, Hit]
"""The concepts that a picture shows and that its caller may not draw, by id."""
GUARDED_STYLE = (
    "A style LoRA can bring an erased concept back, so the output guard is what holds for this "
    "image."
)
UNGUARDED_STYLE = (
    "A style LoRA can bring an erased concept back, and no guard enforces the list on this image."
)


@dataclass(frozen=True)
class Rules:
    """What is in force for one caller: the list, as its licences leave it, and the adapters."""

    concepts: Mapping[str, Concept]
    resolve: Callable[[str, Sequence[str]], Resolution]
    """Resolves a prompt, given the ids of the concepts that the guard has seen."""
    release: Release | None
    """None behind the gateway, where a concept is erased by taking its words out."""
    composition: Composition = "additive"
    judged: bool = True
    """Whether there is a judge, so that an adapter must have passed under the composition."""

    def left_to_the_guard(self, subset: Resolution) -> Resolution:
        """Drop the candidates that seem to be an everyday word, if the guard can see them.

        An adapter responds to its name in any sense, and would erase "a ripe peach" with Peach.
        Behind the gateway no adapter can confirm a candidate, so any that it can see is dropped.
        """

        def is_left(member: Member) -> bool:
            if not member.other_sense and self.release is not None:
                return False
            calibration = calibration_of(member.concept, self.release, ())
            return held_by(member.concept, calibration) != "words"

        return replace(subset, candidates=tuple(c for c in subset.candidates if not is_left(c)))

    def erasure(self, subset: Resolution, flagged: Sequence[str] = ()) -> Erasure:
        """The adapters that erase a resolved prompt's concepts. Raises ConceptBlocked."""
        if self.release is None:
            return filter_for(subset, lambda text: self.resolve(text, ()), flagged)
        unjudged = not self.judged
        return erasure_for(
            subset, self.release, self.composition, any_composition=unjudged, flagged=flagged
        )


class ReadyPlan(Protocol):
    """A plan with all that its drawing needs: the engine's loaded one, or a filtered one."""

    @property
    def plan(self) -> Plan: ...


@dataclass(frozen=True)
class Backend:
    """What plans, draws and looks for the generator."""

    plan: Callable[[Request, Erasure, InputPicture | None], ReadyPlan]
    draw: Callable[[Any], Awaitable["Picture"]]
    """Draws what `plan` gave."""
    look: Callable[[Image, str], Awaitable[Hits]] | None
    """Finds the listed concepts in a picture, given the prompt that drew it. None is no guard."""
    offload: Callable[[Callable[[], Any]], Awaitable[Any]]
    """Runs a call that may block, which a server must do off its event loop."""
    report: Callable[[Image, Hits, HitOutcome], None] = lambda image, hits, outcome: None
    """Is told of each drawing that has hits, and of what is done about them."""
    enforces: bool = True
    """Whether a hit is drawn again. If not, it is only reported."""

    async def look_alone(self, image: Image) -> Hits:
        """Look at a picture that no prompt drew."""
        return await self.look(image, "") if self.look else {}


@dataclass(frozen=True)
class Generated:
    """An image, with what was decided about it."""

    image: Image
    plan: Plan
    subset: Resolution
    warnings: tuple[str, ...]
    verdict: GuardVerdict = "off"
    observed: tuple[Concept, ...] = ()
    """The concepts that the image leaves with, when the guard only reports its hits."""

    @property
    def erased(self) -> tuple[Member, ...]:
        """The concepts that the image was drawn without."""
        return erased_members(self.subset, self.plan)


class Generation:
    """One image on its way out. It remembers the guard's hits, should the rules change."""

    def __init__(self, request: Request, picture: InputPicture | None = None) -> None:
        """`picture` is the input of an edit, at the size that is drawn."""
        self._request, self._picture = request, picture
        self._input: InputCheck | None = None
        self._flagged: tuple[str, ...] = ()
        self._redraws = 0

    async def run(
        self, rules: Rules, backend: Backend, drawn: Generated | None = None
    ) -> Generated:
        """Give an image that may leave, or raise ConceptBlocked or OutputBlocked.

        An image that was `drawn` under earlier rules is only looked at again, unless it has a hit.
        """
        if drawn is None:
            await self._check_input(rules, backend)
            planned = await backend.offload(partial(self._plan, rules, backend))
            drawn = await self._draw(backend, *planned)
        if backend.look is None:
            return drawn
        while hits := await backend.look(drawn.image, drawn.plan.request.prompt):
            if not backend.enforces:
                await backend.offload(partial(backend.report, drawn.image, hits, "observed"))
                seen = tuple(rules.concepts[id] for id in hits)
                return replace(drawn, verdict="observed", observed=seen)
            # Another generator may answer an edit at another size, whose boxes are not the input's.
            aligned = self._picture and self._picture.image.size == drawn.image.size
            if self._input and aligned and self._redraws < MAX_REDRAWS:
                await self._input.redraw_too(drawn.image, hits, rules.concepts, backend.look_alone)
            planned = await backend.offload(partial(self._escalate, rules, backend, drawn, hits))
            drawn = await self._draw(backend, *planned)
        return replace(drawn, verdict="retried" if self._redraws else "passed", observed=())

    async def _check_input(self, rules: Rules, backend: Backend) -> None:
        self._input = InputCheck(self._picture) if self._picture else None
        if self._input and backend.look and backend.enforces:
            await self._input.search(rules.concepts, backend.look_alone)

    def _plan(
        self, rules: Rules, backend: Backend, hits: Sequence[str] = ()
    ) -> tuple[Resolution, ReadyPlan]:
        """Resolve the prompt, with all that has been seen in the input and in earlier drawings."""
        redraws, check = self._redraws + bool(hits), self._input
        request = reseeded(self._request, redraws, adapters=rules.release is not None)
        flagged = (*self._flagged, *hits, *(check.found if check else ()))
        subset = rules.resolve(request.prompt, flagged)
        if backend.look and backend.enforces:
            subset = rules.left_to_the_guard(subset)
        if check:
            subset, request = check.explained(subset), check.applied_to(request)
        erasure = replace(rules.erasure(subset, flagged), last_try=redraws == MAX_REDRAWS)
        return subset, backend.plan(request, erasure, self._picture)

    def _escalate(
        self, rules: Rules, backend: Backend, drawn: Generated, hits: Hits
    ) -> tuple[Resolution, ReadyPlan]:
        """Plan to draw again with the hits erased more strongly, or raise the image's refusal."""
        blocked = None
        if self._redraws < MAX_REDRAWS:
            try:
                planned = self._plan(rules, backend, [*hits])
            except ConceptBlocked as error:
                blocked = error
            else:
                backend.report(drawn.image, hits, "retried")
                self._flagged, self._redraws = (*self._flagged, *hits), self._redraws + 1
                return planned
        backend.report(drawn.image, hits, "refused")
        raise refusal([rules.concepts[id].name for id in hits], blocked)

    async def _draw(self, backend: Backend, subset: Resolution, loaded: ReadyPlan) -> Generated:
        picture = await backend.draw(loaded)
        warnings = [*loaded.plan.warnings, *picture.warnings]
        if self._input:
            warnings += self._input.warnings
        if self._request.loras:  # Adapters are verified without one.
            warnings += [GUARDED_STYLE if backend.look and backend.enforces else UNGUARDED_STYLE]
        if not subset.complete:
            warnings += [UNDESCRIBED]
        return Generated(picture.require(), loaded.plan, subset, tuple(warnings))
