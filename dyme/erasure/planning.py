"""Makes the plan for a request: which adapters run, what each row reads, and its weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from dyme.concepts.weights import has_syntax
from dyme.erasure.attribution import WordResponses
from dyme.erasure.composition import Halves, compose
from dyme.erasure.editing import contrast_prompt, edited, parsed, replaced_words
from dyme.erasure.input_check import input_remarks
from dyme.erasure.plan import Contrast, Plan, PlannedAdapter, PlannedRow
from dyme.erasure.replacement import replacements
from dyme.erasure.reuse import MIN_FAST_STEPS, Reuse
from dyme.erasure.selection import Erasure, Target
from dyme.request import ModelFacts, Request, Speed

Substitute = Literal["absence", "similar"]
CONTRAST_CAP_WITH_CFG, CONTRAST_CAP_WITHOUT_CFG = 1.0, 0.6
"""Cap on the contrast term's RMS, where the noise has 1. Above it, bystanders are lost."""
MAX_IDLE_ADAPTERS = 5
"""The most adapters that stay on once their names are removed. Their side effects add up."""
CONFIRMING_RESPONSE = 0.7
"""The response to the whole name that confirms a doubtful match. docs/training.md has the data."""
OVERSIZED_AREA = 2
"""Warn above this multiple of the model's native area, where Stable Diffusion repeats subjects."""


@dataclass(frozen=True)
class PlanSettings:
    """The operator's choices in how a subset is erased."""

    max_branches: int = 1
    """The most adapter sets that `additive` deals a subset into."""
    relevance: float = 0.6
    """The least response to the prompt at which the adapter of an indirect target runs."""
    remove_names: bool = True
    """Under `additive`, take the names out of a prompt that has several."""
    substitute: Substitute = "absence"
    """What an empty Substitute cell means."""
    speed: Speed = "exact"
    """The speed of a request that names none."""


@dataclass(frozen=True)
class Reader:
    """The questions that planning can ask about how the model reads a text."""

    response: Callable[[Target, str], float | None]
    """How strongly a target's adapter acts on a prompt, or None if that cannot be told. For a
    candidate it is the response to the whole name, which one shared word does not give."""
    word_responses: WordResponses
    tokens: Callable[[str], int]
    """The length of a text, in tokens."""


def make_plan(
    request: Request, erasure: Erasure, facts: ModelFacts, settings: PlanSettings, reader: Reader
) -> Plan:
    """Decide how `request` is drawn with `erasure`. The caller's settings are left as they are.

    Raises ConceptBlocked if the edited prompt names a concept that cannot be erased.
    """
    prompt = parsed(request, erasure)
    chosen = replacements(
        prompt,
        [target for target in erasure.targets if target.direct],
        reader.word_responses,
        similar=settings.substitute == "similar",
        remove_names=settings.remove_names and erasure.composition == "additive",
        last_try=erasure.last_try,
    )
    edit = edited(request, prompt, chosen, erasure)
    request = replace(facts.completed(request), prompt=edit.text)

    adapted = [each for each in chosen if each.adapted]
    idle = [each.target for each in adapted if each.instead is not None]
    running = {
        c.target.concept: c.target for c in adapted if c.target not in idle[MAX_IDLE_ADAPTERS:]
    }
    # Adapters whose names are gone have little left to do, and share one row.
    share_a_row = 0 < len(running) <= len(idle) and not edit.formed
    for target in (*edit.formed, *(each for each in erasure.targets if not each.direct)):
        if target.direct or _responds(target, edit.unprotected, erasure, settings, reader):
            running.setdefault(target.concept, target)
            share_a_row = False

    # A model that reads the guidance scale itself runs no unconditional row.
    scale = 1 if facts.embeds_guidance else max(request.guidance_scale or 0, 1)
    cap = CONTRAST_CAP_WITH_CFG if scale > 1 else CONTRAST_CAP_WITHOUT_CFG
    strengths = [c.contrast for c in chosen] + [t.contrast for t in edit.formed if t.direct]
    strength = max(strengths, default=0)
    contrast = Contrast(contrast_prompt(prompt, chosen, edit), strength, cap) if strength else None
    concepts, branches = list(running), 1 if share_a_row else settings.max_branches
    turns = tuple(
        _rows(compose(erasure.composition, concepts, branches, step), scale, contrast, edit.text)
        for step in range(max(1, len(concepts)) if erasure.composition == "switch" else 1)
    )
    speed, reuse, slowed = request.speed or settings.speed, None, []
    if speed == "fast" and (request.steps or 0) >= MIN_FAST_STEPS:
        if slowed := _why_not_fast([*running.values(), *(c.target for c in chosen)], len(turns)):
            speed = "exact"
        else:
            reuse = Reuse.under_guidance(scale / max(facts.guidance_scale, 1))
    request = replace(request, speed=speed)
    warnings = (*_remarks(request, facts, reader.tokens), *(c.warning for c in chosen if c.warning))
    reworded = (each for each in chosen if each.instead is not None or not each.adapted)
    return Plan(
        request,
        tuple(PlannedAdapter(target.concept, target.digest) for target in running.values()),
        turns,
        (*warnings, *slowed),
        tuple(replaced_words(prompt.text, c) for c in reworded),
        contrast,
        reuse,
    )


def _why_not_fast(targets: list[Target], turns: int) -> list[str]:
    """Warnings of why erasure might fade at `fast`. With any, the image is drawn at `exact`."""
    reasons = []
    if unproven := ", ".join(dict.fromkeys(each.name for each in targets if not each.holds_fast)):
        reasons.append(f"the erasure of {unproven} has not passed verification at fast")
    if turns > 1:
        reasons.append("switch needs every step for its adapters' turns")
    return [f"The image was drawn at the exact speed: {reason}." for reason in reasons]


def _responds(
    target: Target, text: str, erasure: Erasure, settings: PlanSettings, reader: Reader
) -> bool:
    """Whether the adapter of a target that the prompt does not surely name should run."""
    response = reader.response(target, text)
    if target.candidate:
        return (response or 0) >= CONFIRMING_RESPONSE
    every = erasure.composition == "average"  # as in the paper
    return every or response is None or response >= settings.relevance


def _rows(
    halves: Halves, scale: float, contrast: Contrast | None, prompt: str
) -> tuple[PlannedRow, ...]:
    """The rows whose weighted sum is u + scale·(c − u) + η·(c − c(∅)). Without CFG, u drops out."""
    strength = contrast.strength if contrast else 0
    rows = [PlannedRow(scale * w, each, contrast=strength * w) for each, w in halves.conditional]
    if contrast and contrast.prompt == prompt and not rows[-1].concepts:  # additive has c(∅)
        rows[-1] = replace(rows[-1], contrast=rows[-1].contrast - strength)
    elif contrast:
        rows.append(PlannedRow(0, named=True, contrast=-strength))
    away = halves.unconditional if scale > 1 else ()
    return (*rows, *(PlannedRow((1 - scale) * w, each, negative=True) for each, w in away))


def _remarks(request: Request, facts: ModelFacts, tokens: Callable[[str], int]) -> list[str]:
    """Warnings of what the model will not do well with this request."""
    remarks, room = [], facts.token_limit - 2
    prompts = {"prompt": request.prompt, "negative prompt": request.negative_prompt}
    for which, prompt in prompts.items():
        if prompt and not request.weighted and (length := tokens(prompt)) > room:
            remarks.append(
                f"The {which} was truncated: the model reads {room} of its {length} tokens."
            )
        if not request.weighted and has_syntax(prompt):
            remarks.append(f"The {which}'s weights and tags were read as text, as weighted is off.")
    if request.negative_prompt and facts.embeds_guidance:
        remarks.append("The negative prompt was ignored: this model has its guidance built in.")
    width, height = facts.size_of(request)
    if width * height > OVERSIZED_AREA * facts.width * facts.height:
        remarks.append(
            f"{width}×{height} is far above the {facts.width}×{facts.height} that the model was "
            "trained at, so subjects may be repeated or misshapen."
        )
    return [*remarks, *input_remarks(request)]
