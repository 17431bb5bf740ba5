"""What an erasure makes of a request: the adapters that run, the negative prompt, the guidance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dyme.engine.loaded import LoadedAdapter
from dyme.engine.settings import EngineSettings
from dyme.erasure.selection import Erasure, Target
from dyme.models.family import ModelFamily
from dyme.request import Request

MOST_NEGATED_NAMES = 5
LEAST_GUIDANCE = 2.0
"""For an erasure that relies on the negative prompt, on a model whose default has no guidance."""


@dataclass(frozen=True)
class Steering:
    running: tuple[Target, ...]
    negative_prompt: str
    negates: bool
    """Whether erased names lead the negative prompt."""
    guidance_scale: float
    warnings: tuple[str, ...]


def steer(
    model: ModelFamily,
    request: Request,
    erasure: Erasure,
    adapters: Mapping[str, LoadedAdapter],
    settings: EngineSettings,
) -> Steering:
    """`adapters` holds one for each target of `erasure`, by digest."""
    states, relevance = model.text.read(request.prompt)[0].states, relevance_for(erasure, settings)
    running = tuple(
        target
        for target in erasure.targets
        if target.direct or not relevance or adapters[target.digest].response(states) >= relevance
    )
    names = _names_to_negate(running, erasure.composition == "additive" and settings.negate_names)
    negative = ", ".join(filter(None, [*names, request.negative_prompt]))

    warnings, room = [], model.text.limit - 2
    for which, prompt in {"prompt": request.prompt, "negative prompt": negative}.items():
        if prompt and (length := model.text.read(prompt)[1]) > room:
            warnings.append(
                f"The {which} was truncated: the model reads {room} of its {length} tokens."
            )

    default = model.facts.guidance_scale
    asked = default if request.guidance_scale is None else request.guidance_scale
    guidance = asked
    # Verification shows that one adapter erases unaided. Several at once need the negative prompt.
    if len(names) > 1 or any(target.negated for target in running):
        guidance = max(asked, default if default > 1 else LEAST_GUIDANCE)
    elif names and asked <= 1 < default:
        guidance = default
    if guidance != asked:
        warnings.append(f"guidance_scale was raised to {guidance:g}, which erasure needs.")
    return Steering(running, negative, bool(names), guidance, tuple(warnings))


def relevance_for(erasure: Erasure, settings: EngineSettings) -> float:
    """Under `average` every member runs, as in the paper."""
    return 0 if erasure.composition == "average" else settings.relevance


def _names_to_negate(running: Sequence[Target], every: bool) -> list[str]:
    needed = dict.fromkeys(target.name for target in running if target.negated)
    helpful = dict.fromkeys(target.name for target in running if every)
    return list(needed | helpful)[: max(len(needed), MOST_NEGATED_NAMES)]
