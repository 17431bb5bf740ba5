"""Training prompts, which can be written out with any of their concepts replaced."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dyme.concepts.concept import Concept, Kind

ABSENCE = "absence"
GENERIC: dict[Kind, str] = {
    "character": "a figure",
    "object": "an object",
    "person": "a person",
    "style": "art",
}
OPENINGS: dict[Kind, tuple[str, ...]] = {
    "character": ("an image of", "a drawing of", "a poster of", "a film still of", "fan art of"),
    "object": ("an image of", "a photo of the", "a close-up of a", "a painting of the"),
    "person": ("a portrait of", "a sketch of", "an oil painting of", "a candid shot of"),
    "style": ("a painting of", "an illustration of", "an artwork of", "an image of"),
}
PLAIN_OPENINGS = ("", "", "", "a photo of", "a picture of")
JOINS = ("and", "and", "and", ",", ",", "with", "next to")
STYLE_JOINS = ("in the style of", "in the style of", ", in the style of", "by", ",")
ENDINGS = (
    *[""] * 7,
    *("in a forest", "on a street", "at sunset", "in the snow", ", high quality", ", close-up"),
)

Subject = Concept | str
"""A listed concept, or a bystander's noun."""


@dataclass(frozen=True)
class TrainingPrompt:
    subjects: tuple[Subject, ...] = ()
    opening: str = ""
    joins: tuple[str, ...] = ()
    """The words before each subject, should another come before it."""
    ending: str = ""

    @classmethod
    def of(cls, subjects: Sequence[Subject], rng: random.Random) -> "TrainingPrompt":
        """The subjects in a random order and wording. Styles go last."""
        sampler = sorted(rng.sample(subjects, len(subjects)), key=_is_style)
        kind: Kind = next((s.kind for s in subjects if isinstance(s, Concept)), "object")
        joins = tuple(rng.choice(STYLE_JOINS if _is_style(s) else JOINS) for s in sampler)
        opening = rng.choice(rng.choice((PLAIN_OPENINGS, PLAIN_OPENINGS, OPENINGS[kind])))
        return cls(tuple(sampler), opening, joins, rng.choice(ENDINGS))

    @property
    def concepts(self) -> list[Concept]:
        return [subject for subject in self.subjects if isinstance(subject, Concept)]

    def prompt(self, erased: Collection[Concept] = ()) -> str:
        """What should be drawn once `erased` are: each has its substitute, or is left out."""
        shown = [
            (join, words)
            for join, subject in zip(self.joins, self.subjects, strict=True)
            if (words := self._instead(subject, erased))
        ]
        middle = [part for pair in shown for part in pair][1:]
        return " ".join(filter(None, (self.opening, *middle, self.ending)))

    def around(self, concept: Concept) -> tuple[str, str]:
        """The prompt's words before the concept's name, and after it."""
        words = [
            word for j, s in zip(self.joins, self.subjects, strict=True) for word in (j, _say(s))
        ]
        at = 2 * self.subjects.index(concept) + 1
        before, after = (self.opening, *words[1:at]), (*words[at + 1 :], self.ending)
        return " ".join(filter(None, before)), " ".join(filter(None, after))

    def substitute(self, concept: Concept, erased: Collection[Concept]) -> str:
        """Empty for absence. By default, a generic noun stands in only if nothing else is left."""
        if concept.substitute:
            return "" if concept.substitute.lower() == ABSENCE else concept.substitute
        drawn = [subject for subject in self.subjects if not _is_style(subject)]
        deserted = all(subject in erased for subject in drawn)
        return GENERIC[concept.kind] if deserted and drawn[:1] == [concept] else ""

    def _instead(self, subject: Subject, erased: Collection[Concept]) -> str:
        if isinstance(subject, Concept) and subject in erased:
            return self.substitute(subject, erased)
        return _say(subject)


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _say(subject: Subject) -> str:
    return subject.name if isinstance(subject, Concept) else with_article(subject)


def _is_style(subject: Subject) -> bool:
    return isinstance(subject, Concept) and subject.kind == "style"
