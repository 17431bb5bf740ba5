"""How each concept leaves a prompt: by its adapter alone, or by other words and a contrast."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dyme.concepts.concept import Kind
from dyme.concepts.lexicon import is_ordinary
from dyme.erasure.phrases import (
    Span,
    content_words,
    has_other_subject,
    mentions,
    phrases_around,
    without_article,
)
from dyme.erasure.selection import Target

MILD, STRONG = 2.0, 24.0
"""Contrasts: enough to clear a trace, and enough to part a character from its look-alikes."""
FAINTEST = 0.35
"""The response below which a word is not taken to have drawn a concept."""
GENERIC: dict[Kind, str] = {"character": "a figure", "object": "an object", "person": "a person"}
"""What is read for an only subject that has no stand-in: an empty prompt could draw anything."""
NO_STAND_IN = 'No stand-in for "{}" has passed verification, so {}.'

Responses = Callable[[Target], Mapping[Span, float]]
"""How strongly a target's adapter acts on each word of the prompt."""


@dataclass(frozen=True)
class Replacement:
    """What becomes of one concept's words."""

    target: Target
    spans: Sequence[Span] = ()
    """Its words in the prompt. The contrast's row reads its name there."""
    instead: str | None = None
    """What the model reads in their place, or None to leave them."""
    contrast: float = 0
    adapted: bool = True
    """Its adapter runs. One that was taught absence would erase a stand-in too."""
    warning: str = ""


def replacements(
    prompt: str, running: Sequence[Target], responses: Responses, *, similar: bool, together: bool
) -> list[Replacement]:
    """Decide for each target. `together` takes the names out of a prompt that has several."""
    found = {target: _words(prompt, target, responses) for target in running}
    subjects = sorted(
        (t for t in running if found[t] and t.kind != "style"), key=lambda t: found[t][0]
    )
    alone = not has_other_subject(prompt, (span for t in running for span in found[t]))
    only = next((t for t in subjects if t.stand_in), subjects[0]) if subjects and alone else None
    several = together and sum(map(bool, found.values())) > 1
    return [
        _replacement(prompt, target, spans, target is only, similar, several)
        for target, spans in found.items()
    ]


def _words(prompt: str, target: Target, responses: Responses) -> list[Span]:
    """Where the prompt asks for the concept. Each sighting by the guard casts the net wider."""
    named = mentions(prompt, target.name)
    if not (target.sightings or target.described) or (named and target.sightings < 2):
        return named
    everyday = _everyday_word(prompt, target)
    if target.sightings == 1 and everyday and _plain(prompt, phrases_around(prompt, everyday)):
        return everyday
    words = responses(target)
    least = max(FAINTEST, max(words.values(), default=0) * (0.7 if target.sightings < 3 else 0.4))
    telling = [word for word, peak in words.items() if peak >= least]
    phrases = phrases_around(prompt, [*telling, *everyday])
    return sorted({*named, *phrases}) or mentions(prompt, target.described)


def _everyday_word(prompt: str, target: Target) -> list[Span]:
    return mentions(prompt, without_article(target.stand_in.words)) if target.stand_in else []


def _plain(prompt: str, phrases: Sequence[Span]) -> bool:
    """Whether each is an everyday noun with at most one other word, and so describes nobody."""
    worded = [content_words(prompt[slice(*phrase)]) for phrase in phrases]
    return all(len(words) <= 2 and all(map(is_ordinary, words)) for words in worded)


def _replacement(
    prompt: str, target: Target, spans: list[Span], only: bool, similar: bool, several: bool
) -> Replacement:
    seen, stand_in = target.sightings, target.stand_in
    if not spans:
        return Replacement(target, contrast=MILD * 2**seen if seen or target.described else 0)
    everyday = _everyday_word(prompt, target) if seen else []
    unnamed = seen == 1 and not (target.described or mentions(prompt, target.name))
    if unnamed and _plain(prompt, spans):  # "A lion, but not that lion", in the caller's own words
        measured = stand_in.contrast if stand_in else 0
        return Replacement(target, spans, contrast=measured or STRONG, adapted=False)
    similar = target.substitute == "similar" or (similar and not target.substitute)
    given = "" if target.substitute in ("absence", "similar") else target.substitute
    if stand_in and (only or similar or given or everyday) and seen < 3:
        strength = stand_in.contrast + STRONG * seen
        return Replacement(target, spans, stand_in.words, strength, adapted=False)
    warning = ""
    if (only or similar) and not (stand_in or given):
        result = "the picture may be empty" if only else "it was left out"
        warning = NO_STAND_IN.format(target.name, result)
    elif only and seen >= 3:
        warning = f'"{target.name}" showed in its stand-in too, so the picture may be empty.'
    instead = (given if seen < 2 else "") or (GENERIC[target.kind] if only else "")
    if seen or target.described:
        return Replacement(target, spans, instead, MILD * max(1, seen), warning=warning)
    if several:
        return Replacement(target, spans, instead, target.joint_contrast, warning=warning)
    return Replacement(target, spans, contrast=target.contrast, warning=warning)
