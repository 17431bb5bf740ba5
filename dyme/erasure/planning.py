"""Makes the plan for a request: which adapters run, the negative prompt, and each row's weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dyme.erasure.composition import BARE, compose
from dyme.erasure.plan import Plan, PlannedAdapter, PlannedRow
from dyme.erasure.selection import Erasure, Target
from dyme.request import ModelFacts, Request

MOST_NEGATED_NAMES = 5
LEAST_GUIDANCE = 2.0
"""For an erasure that relies on the negative prompt, on a model that usually reads none."""
OVERSIZED = 2
"""Times the model's own area. Past it, Stable Diffusion repeats subjects and loses their shapes."""


@dataclass(frozen=True)
class PlanSettings:
    """The operator's choices in how a subset is erased."""

    max_branches: int = 2
    """The most adapter sets that `additive` deals a subset into."""
    relevance: float = 0.6
    """The response from which a member that came only through an ancestor runs."""
    negate_names: bool = True
    """Under `additive`, lead the negative prompt with the names of the running members."""


def make_plan(
    request: Request,
    erasure: Erasure,
    facts: ModelFacts,
    settings: PlanSettings,
    response: Callable[[Target], float | None],
    tokens: Callable[[str], int],
) -> Plan:
    """Decide how `request` is drawn with `erasure`.

    `response` is how strongly a target's adapter acts on the prompt, or None if that cannot be
    told. `tokens` is a text's length to the model.
    """
    request, composition = facts.completed(request), erasure.composition
    running = [each for each in erasure.targets if _runs(each, erasure, settings, response)]
    names = _names_to_negate(running, composition == "additive" and settings.negate_names)
    # Verification shows that one adapter erases unaided. Several at once need the negative prompt.
    needed = len(names) > 1 or any(target.negated for target in running)

    asked = float(request.guidance_scale or 0)
    guidance, warnings = _guidance(asked, facts, bool(names), needed), []
    if guidance > asked and not facts.embeds_guidance:
        request = replace(request, guidance_scale=guidance)
        warnings.append(f"guidance_scale was raised to {guidance:g}, which erasure needs.")
    if guidance > 1:
        negative = ", ".join(filter(None, [*names, request.negative_prompt]))
        request = replace(request, negative_prompt=negative)

    concepts, turns = [target.concept for target in running], []
    for step in range(max(1, len(concepts)) if composition == "switch" else 1):
        halves = compose(composition, concepts, settings.max_branches, step)
        scale = max(guidance, 1)  # u + scale · (c − u), which is c alone when there is no guidance
        # An adapter would erase the very name that the negative row must see.
        away = () if scale == 1 else BARE if names else halves.unconditional
        rows = [PlannedRow(scale * weight, adapters) for adapters, weight in halves.conditional]
        rows += [PlannedRow((1 - scale) * weight, adapters, True) for adapters, weight in away]
        turns.append(tuple(rows))
    adapters = tuple(PlannedAdapter(target.concept, target.digest) for target in running)
    return Plan(request, adapters, tuple(turns), (*_remarks(request, facts, tokens), *warnings))


def _runs(
    target: Target,
    erasure: Erasure,
    settings: PlanSettings,
    response: Callable[[Target], float | None],
) -> bool:
    """Under `average` every member runs, as in the paper. A candidate must always be confirmed."""
    if target.candidate:
        return (response(target) or 0) >= max(settings.relevance, PlanSettings.relevance)
    if target.direct or not settings.relevance or erasure.composition == "average":
        return True
    strength = response(target)
    return strength is None or strength >= settings.relevance


def _names_to_negate(running: Sequence[Target], every: bool) -> list[str]:
    needed = dict.fromkeys(target.name for target in running if target.negated)
    helpful = dict.fromkeys(target.name for target in running if every)
    return list(needed | helpful)[: max(len(needed), MOST_NEGATED_NAMES)]


def _guidance(asked: float, facts: ModelFacts, negates: bool, needed: bool) -> float:
    """The scale of classifier-free guidance. A model that reads the scale itself needs none."""
    asked, usual = (1, 1) if facts.embeds_guidance else (asked, facts.guidance_scale)
    if needed:
        return max(asked, usual if usual > 1 else LEAST_GUIDANCE)
    return usual if negates and asked <= 1 < usual else asked


def _remarks(request: Request, facts: ModelFacts, tokens: Callable[[str], int]) -> list[str]:
    """Warnings of what the model will not do well with this request."""
    remarks, room = [], facts.token_limit - 2
    prompts = {"prompt": request.prompt, "negative prompt": request.negative_prompt}
    for which, prompt in prompts.items():
        if prompt and (length := tokens(prompt)) > room:
            remarks.append(
                f"The {which} was truncated: the model reads {room} of its {length} tokens."
            )
    width, height = facts.size_of(request)
    if width * height > OVERSIZED * facts.width * facts.height:
        remarks.append(
            f"{width}×{height} is far above the {facts.width}×{facts.height} that the model was "
            "trained at, so subjects may be repeated or misshapen."
        )
    return remarks
