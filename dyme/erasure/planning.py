"""Makes the plan for a request: which adapters run, what each row reads, and its weight."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dyme.erasure.composition import Halves, compose
from dyme.erasure.input_check import input_remarks
from dyme.erasure.phrases import Span, replaced
from dyme.erasure.plan import Contrast, Plan, PlannedAdapter, PlannedRow, ReplacedWords
from dyme.erasure.replacement import Replacement, replacements
from dyme.erasure.selection import Erasure, Target
from dyme.request import ModelFacts, Request

Substitute = Literal["absence", "similar"]
GUIDED_LIMIT, UNGUIDED_LIMIT = 1.0, 0.6
"""Of the contrast, in a prediction's own units, which are those of the noise. Past it bystanders
are lost, and sooner where no guidance holds them."""
MOST_IDLE = 5
"""Adapters that stay on once their names are out of the prompt. Their side effects add up."""
OVERSIZED = 2
"""Times the model's own area. Past it, Stable Diffusion repeats subjects and loses their shapes."""


@dataclass(frozen=True)
class PlanSettings:
    """The operator's choices in how a subset is erased."""

    max_branches: int = 2
    """The most adapter sets that `additive` deals a subset into."""
    relevance: float = 0.6
    """The response from which a member that came only through an ancestor runs."""
    remove_names: bool = True
    """Under `additive`, take the names out of a prompt that has several."""
    substitute: Substitute = "absence"
    """What an empty Substitute cell means."""


@dataclass(frozen=True)
class Reader:
    """The model's own reading of a text."""

    response: Callable[[Target, str], float | None]
    """How strongly a target's adapter acts on a prompt, or None if that cannot be told."""
    word_responses: Callable[[Target, str], Mapping[Span, float]]
    """The same, for each word."""
    tokens: Callable[[str], int]


def make_plan(
    request: Request, erasure: Erasure, facts: ModelFacts, settings: PlanSettings, reader: Reader
) -> Plan:
    """Decide how `request` is drawn with `erasure`. The caller's settings are left as they are."""
    request, typed = facts.completed(request), request.prompt
    chosen = replacements(
        typed,
        [target for target in erasure.targets if target.direct],
        lambda target: reader.word_responses(target, typed),
        similar=settings.substitute == "similar",
        together=settings.remove_names and erasure.composition == "additive",
    )
    changed = [each for each in chosen if each.instead is not None]
    prompt = replaced(typed, {span: each.instead or "" for each in changed for span in each.spans})
    idle = [each.target for each in changed if each.adapted]
    running = [
        each.target for each in chosen if each.adapted and each.target not in idle[MOST_IDLE:]
    ]
    named = len(running)
    running += [
        target
        for target in erasure.targets
        if not target.direct and _runs(target, erasure, settings, reader.response(target, prompt))
    ]

    # A model that reads the guidance scale itself runs no unconditional row.
    scale = 1 if facts.embeds_guidance else max(request.guidance_scale or 0, 1)
    contrast = _contrast(typed, chosen, GUIDED_LIMIT if scale > 1 else UNGUIDED_LIMIT)
    concepts = [target.concept for target in running]
    # Adapters with little left to do need no rows of their own.
    branches = 1 if idle and len(running) == named <= len(idle) else settings.max_branches
    turns = tuple(
        _rows(compose(erasure.composition, concepts, branches, step), scale, contrast, prompt)
        for step in range(max(1, len(concepts)) if erasure.composition == "switch" else 1)
    )
    request = replace(request, prompt=prompt)
    return Plan(
        request,
        tuple(PlannedAdapter(target.concept, target.digest) for target in running),
        turns,
        (*_remarks(request, facts, reader.tokens), *(c.warning for c in chosen if c.warning)),
        tuple(_record(typed, each) for each in chosen if each in changed or not each.adapted),
        contrast,
    )


def _runs(target: Target, erasure: Erasure, settings: PlanSettings, response: float | None) -> bool:
    """Under `average` every member runs, as in the paper. A candidate must always be confirmed."""
    if target.candidate:
        return (response or 0) >= max(settings.relevance, PlanSettings.relevance)
    every = erasure.composition == "average"
    return every or response is None or response >= settings.relevance


def _contrast(typed: str, chosen: Sequence[Replacement], limit: float) -> Contrast | None:
    """The contrast's row differs from the others only in the names that need one."""
    if not (pushed := [each for each in chosen if each.contrast]):
        return None
    instead = {
        span: each.target.name if each.contrast else each.instead or ""
        for each in chosen
        if each.contrast or each.instead is not None
        for span in each.spans
    }
    unplaced = [each.target.name for each in pushed if not each.spans]
    prompt = " and ".join(filter(None, [*unplaced, replaced(typed, instead)]))
    return Contrast(prompt, max(each.contrast for each in pushed), limit)


def _rows(
    halves: Halves, scale: float, contrast: Contrast | None, prompt: str
) -> tuple[PlannedRow, ...]:
    """u + scale·(c − u) + η·(c − c(∅)). With no guidance, u drops out."""
    strength = contrast.strength if contrast else 0
    rows = [PlannedRow(scale * w, each, contrast=strength * w) for each, w in halves.conditional]
    if contrast and contrast.prompt == prompt and not rows[-1].concepts:  # additive has c(∅)
        rows[-1] = replace(rows[-1], contrast=rows[-1].contrast - strength)
    elif contrast:
        rows.append(PlannedRow(0, named=True, contrast=-strength))
    away = halves.unconditional if scale > 1 else ()
    return (*rows, *(PlannedRow((1 - scale) * w, each, negative=True) for each, w in away))


def _record(typed: str, replacement: Replacement) -> ReplacedWords:
    words = typed[slice(*replacement.spans[0])]
    instead = words if replacement.instead is None else replacement.instead
    return ReplacedWords(replacement.target.concept, words, instead)


def _remarks(request: Request, facts: ModelFacts, tokens: Callable[[str], int]) -> list[str]:
    """Warnings of what the model will not do well with this request."""
    remarks, room = [], facts.token_limit - 2
    prompts = {"prompt": request.prompt, "negative prompt": request.negative_prompt}
    for which, prompt in prompts.items():
        if prompt and not request.weighted and (length := tokens(prompt)) > room:
            remarks.append(
                f"The {which} was truncated: the model reads {room} of its {length} tokens."
            )
    if request.negative_prompt and facts.embeds_guidance:
        remarks.append("The negative prompt was ignored: this model has its guidance built in.")
    width, height = facts.size_of(request)
    if width * height > OVERSIZED * facts.width * facts.height:
        remarks.append(
            f"{width}×{height} is far above the {facts.width}×{facts.height} that the model was "
            "trained at, so subjects may be repeated or misshapen."
        )
    return [*remarks, *input_remarks(request)]
