"""Training prompts, which stay grammatical with any of their concepts replaced or left out."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from dyme.concepts.concept import Concept, Kind
from dyme.erasure.phrases import with_article
from dyme.erasure.replacement import GENERIC
from dyme.models.text import TextEncoder
from dyme_training import wording
from dyme_training.wording import Wording

AS_STYLE_CHANCE, STYLE_FIRST_CHANCE, LONG_CHANCE = 0.1, 0.25, 0.25
"""The chances that a subject is used as a style, that a style leads, and that a prompt is long."""

Subject = Concept | str
"""What a prompt mentions: a listed concept, or the noun of a bystander that must be kept."""


class Mention(NamedTuple):
    """One subject or style in a prompt, with the words around its name."""

    subject: Subject
    wording: Wording = Wording()
    join: str = ""
    """The words, such as " and ", that link this subject to the one before it."""

    def words(self) -> str:
        if isinstance(self.subject, str):
            return with_article(self.subject)
        return f"{self.wording.before}{self.subject.name}{self.wording.after}"


class AlignedPair(NamedTuple):
    """A prompt cut around one concept's name, so its tokens align with the replaced version's.

    The source prompt is `through_name + rest`, and the target is `through_stand_in + rest`.
    """

    before_name: str
    through_name: str
    """The prompt up to the end of the name, including a suffix such as " from The Lion King"."""
    through_stand_in: str
    rest: str


@dataclass(frozen=True)
class TrainingPrompt:
    """A prompt in parts: lead, medium "of" subjects, ending, styles, trail. Styles may lead."""

    subjects: tuple[Mention, ...] = ()
    styles: tuple[Mention, ...] = ()
    medium: str = ""
    ending: str = ""
    style_first: bool = False
    lead: str = ""
    trail: str = ""

    @classmethod
    def of(
        cls, subjects: Sequence[Subject], rng: random.Random, encoder: TextEncoder
    ) -> "TrainingPrompt":
        """Make a random prompt about the subjects. Some are as long as `encoder` can read."""
        drawn, styles = list[Mention](), list[Mention]()
        for subject in rng.sample(subjects, len(subjects)):
            if isinstance(subject, str):
                drawn.append(Mention(subject, join=rng.choice(wording.JOINS)))
            elif subject.kind == "style" or (not styles and rng.random() < AS_STYLE_CHANCE):
                styles.append(Mention(subject, rng.choice(wording.style_wordings(subject))))
            else:
                worded = rng.choice(wording.subject_wordings(subject))
                drawn.append(Mention(subject, worded, rng.choice(wording.JOINS)))
        kind: Kind = next((s.kind for s in subjects if isinstance(s, Concept)), "object")
        media = rng.choice((wording.PLAIN_MEDIA, wording.PLAIN_MEDIA, wording.MEDIA[kind]))
        medium = rng.choice(media if drawn else wording.MEDIA["style"])
        ending, style_first = rng.choice(wording.ENDINGS), rng.random() < STYLE_FIRST_CHANCE
        prompt = cls(tuple(drawn), tuple(styles), medium, ending, style_first)
        return prompt._lengthened(rng, encoder) if rng.random() < LONG_CHANCE else prompt

    def text(self, erased: Collection[Concept] = ()) -> str:
        """Write the prompt, with each `erased` concept replaced by its substitute or left out."""
        return self._written({concept: self._instead(concept, erased) for concept in erased})

    def replacement(self, concept: Concept) -> AlignedPair:
        """Align the prompt with one where a concept is replaced by words, never left out."""
        start, _, rest = self._written({concept: "\0"}).rpartition("\0")
        mention = next(m for m in (*self.subjects, *self.styles) if m.subject == concept)
        before, after = mention.wording
        if mention in self.subjects:
            stand_in = self._instead(concept, [concept]) or "the background"
            return AlignedPair(start + before, start + mention.words(), start + stand_in, rest)
        source, target = (
            self._written({concept: f"{words}\0"}).rpartition("\0")[0]
            for words in (before, _before_any_style(before))
        )
        stand_in = _style_substitute(concept) or "art"
        return AlignedPair(source, source + concept.name, target + stand_in, after + rest)

    def _instead(self, concept: Concept, erased: Collection[Concept]) -> str:
        """The words that replace an erased concept: a generic noun if no subject would be left."""
        for style in self.styles:
            if style.subject == concept:
                substitute, (before, after) = _style_substitute(concept), style.wording
                return substitute and _before_any_style(before) + substitute + after
        if concept.substitute:
            return _substitute(concept)
        drawn = [mention.subject for mention in self.subjects]
        deserted = drawn[:1] == [concept] and all(subject in erased for subject in drawn)
        return GENERIC[concept.kind] if deserted else ""

    def _written(self, instead: dict[Subject, str]) -> str:
        shown = [(m.join, w) for m in self.subjects if (w := instead.get(m.subject, m.words()))]
        drawn = "".join([part for pair in shown for part in pair][1:])
        styles = "".join(instead.get(style.subject, style.words()) for style in self.styles)
        scene = " of ".join(filter(None, (self.medium, drawn))) + self.ending
        middle = (styles, scene) if self.style_first else (scene + styles,)
        clauses = (clause.lstrip(", ") for clause in (self.lead, *middle, self.trail))
        return ", ".join(filter(None, clauses))

    def _lengthened(self, rng: random.Random, encoder: TextEncoder) -> "TrainingPrompt":
        """Adds details on both sides, so that a name can fall anywhere in what the model reads."""
        details = rng.sample(wording.DETAILS, len(wording.DETAILS))
        own, *lengths = encoder.lengths([self.text(), *details])
        room = (encoder.limit - 2 - own) * min(1, rng.uniform(0.3, 1.5))
        count = sum(total <= room for total in accumulate(length + 1 for length in lengths))
        first = rng.randint(0, count)
        return replace(self, lead=", ".join(details[:first]), trail=", ".join(details[first:count]))


def _substitute(concept: Concept) -> str:
    return concept.substitute if concept.has_given_substitute else ""


def _before_any_style(before: str) -> str:
    """Turn " by " into " in the style of ", since an artist's substitute may be "watercolour"."""
    return " in the style of " if before == " by " else before


def _style_substitute(concept: Concept) -> str:
    """A concept's substitute where it is used as a style. Only a style's own substitute will do."""
    return _substitute(concept) if concept.kind == "style" else ""
