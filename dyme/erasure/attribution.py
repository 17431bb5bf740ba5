"""Finds the words of a prompt that ask for a concept, so that planning can edit them."""

from collections.abc import Callable, Iterable, Mapping

from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.segments import Prompt, Span
from dyme.erasure.guard import MAX_REDRAWS
from dyme.erasure.phrases import content_words, mentions, phrases_around, without_article
from dyme.erasure.selection import Target

MIN_RESPONSE = 0.35
"""A word is never blamed for a concept below this response: its share of the name's own."""
PEAK_SHARE, LAST_PEAK_SHARE = 0.7, 0.4
"""Blame the words with this share of the strongest word's response, and more on the last redraw."""

WordResponses = Callable[[Target, str], Mapping[Span, float]]
"""How strongly a target's adapter acts on each word of a text."""


def words_asking_for(target: Target, prompt: Prompt, responses: WordResponses) -> list[Span]:
    """The spans to edit: the name or, after a description or a guard hit, the phrases to blame."""
    named = prompt.spans_naming(target.concept)
    if not (target.sightings or target.described) or (named and target.sightings < 2):
        return named
    nouns = stand_in_nouns(target, prompt)
    if target.sightings == 1 and nouns and are_generic(prompt, phrases_around(prompt.text, nouns)):
        return nouns
    # A licensed look-alike may respond most of all, and must not set the threshold.
    words = {w: r for w, r in responses(target, prompt.text).items() if any(prompt.unprotected(w))}
    share = PEAK_SHARE if target.sightings < MAX_REDRAWS else LAST_PEAK_SHARE
    threshold = max(MIN_RESPONSE, share * max(words.values(), default=0))
    blamed = _editable(prompt, (word for word, response in words.items() if response >= threshold))
    phrases = _editable(prompt, phrases_around(prompt.text, [*blamed, *nouns]))
    if target.sightings == 1:  # An adapter may stir at "an umbrella" too, which is a bystander.
        phrases = [each for each in phrases if not are_generic(prompt, [each], 1)] or phrases
    return sorted({*named, *phrases}) or _editable(prompt, mentions(prompt.text, target.described))


def stand_in_nouns(target: Target, prompt: Prompt) -> list[Span]:
    """Where the caller typed the stand-in's own noun: "lion", for Simba's "a lion"."""
    noun = without_article(target.stand_in.words) if target.stand_in else ""
    return _editable(prompt, mentions(prompt.text, noun))


def are_generic(prompt: Prompt, phrases: Iterable[Span], most: int = 2) -> bool:
    """Whether each phrase is at `most` so many everyday words, and so describes no individual."""
    worded = [content_words(prompt.text[slice(*phrase)]) for phrase in phrases]
    return all(len(words) <= most and all(map(is_ordinary, words)) for words in worded)


def _editable(prompt: Prompt, spans: Iterable[Span]) -> list[Span]:
    parts = (part for span in spans for part in prompt.unprotected(span))
    return [part for part in parts if content_words(prompt.text[slice(*part)])]
