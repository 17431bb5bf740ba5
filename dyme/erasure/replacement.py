"""The table that says what the model reads in place of each erased concept's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dyme.concepts.concept import Kind
from dyme.concepts.segments import Prompt, Span
from dyme.erasure.attribution import WordResponses, are_generic, stand_in_nouns, words_asking_for
from dyme.erasure.phrases import acts, has_other_subject, is_manner
from dyme.erasure.selection import Target
from dyme_adapters.release import StandIn

MILD_CONTRAST = 2.0
"""The contrast strength η that clears the trace which an adapter leaves of its concept."""
STRONG_CONTRAST = 24.0
"""The contrast strength η that parts a character from its look-alikes."""
GENERIC: dict[Kind, str] = {"character": "a figure", "object": "an object", "person": "a person"}
"""What is read for an only subject that has no stand-in: an empty prompt could draw anything."""


@dataclass(frozen=True)
class Replacement:
    """What becomes of one concept's words."""

    target: Target
    spans: Sequence[Span] = ()
    """The concept's words in the prompt. The contrast's row reads its name there."""
    instead: str | None = None
    """What the model reads in place of those words, or None to leave them."""
    contrast: float = 0
    """The contrast strength η, or 0 for none."""
    adapted: bool = True
    """Whether the concept's adapter runs. It would erase a stand-in too."""
    warning: str = ""


class Case(NamedTuple):
    """The facts about one concept in one prompt, by which a rule is chosen."""

    target: Target
    spans: Sequence[Span]
    seen: int
    """How many earlier drawings of this image the guard saw the concept in."""
    generic: bool
    """The guard saw it, and the prompt asks for it only by an everyday phrase, such as "a lion"."""
    only_subject: bool
    acts: bool
    """A verb follows its words, as in "Simba is driving a car"."""
    one_of_several: bool
    """The prompt has words for several erased concepts, and the operator has such names removed."""
    wants_similar: bool
    """The list or the operator asks for another of its kind, and not for its absence."""
    has_stand_in_noun: bool
    """The guard saw it, and the prompt has its stand-in's noun."""
    last_try: bool

    @property
    def stand_in(self) -> StandIn:
        return self.target.stand_in or StandIn("")

    @property
    def takes_stand_in(self) -> bool:
        asked = self.wants_similar or self.target.substitute_words
        wanted = asked or self.only_subject or self.has_stand_in_noun
        return bool(wanted and self.target.stand_in) and not self.last_try

    @property
    def substitute(self) -> str:
        """The list's words to draw instead, until the guard has seen the concept twice."""
        return self.target.substitute_words if self.seen < 2 else ""

    @property
    def filler(self) -> str:
        """The words for the place of a removed name. They may be none."""
        return self.substitute or (GENERIC[self.target.kind] if self.only_subject else "")


class Rule(NamedTuple):
    """One row of the table. All but `when` become the fields of a Replacement."""

    when: Callable[[Case], object]
    instead: Callable[[Case], str | None]
    contrast: Callable[[Case], float]
    adapted: bool


RULES = {
    "nothing in the prompt asks for it": Rule(
        when=lambda case: not case.spans,
        instead=lambda case: None,
        contrast=lambda case: (
            MILD_CONTRAST * 2**case.seen * bool(case.seen or case.target.described)
        ),
        adapted=True,
    ),
    "with no adapter, its words are removed": Rule(
        when=lambda case: not case.target.digest,
        instead=lambda case: (
            case.filler or GENERIC.get(case.target.kind, "") * (case.wants_similar or case.acts)
        ),
        contrast=lambda case: 0,
        adapted=False,
    ),
    "a lion, but not that lion, in the caller's own words": Rule(
        # Where verification found no other of its kind, the contrast would only blur it.
        when=lambda case: (
            case.generic and case.has_stand_in_noun and case.seen == 1 and not case.last_try
        ),
        instead=lambda case: None,
        contrast=lambda case: case.stand_in.contrast or STRONG_CONTRAST,
        adapted=False,
    ),
    "its stand-in takes its place": Rule(
        when=lambda case: case.takes_stand_in,
        instead=lambda case: case.stand_in.words,
        contrast=lambda case: case.stand_in.contrast + STRONG_CONTRAST * case.seen,
        adapted=False,
    ),
    "words that its adapter was not verified on are removed": Rule(
        when=lambda case: case.seen or case.target.described,
        instead=lambda case: case.filler,
        contrast=lambda case: MILD_CONTRAST * max(1, case.seen),
        adapted=True,
    ),
    "one of several names is removed": Rule(
        when=lambda case: case.one_of_several,
        instead=lambda case: case.filler,
        contrast=lambda case: case.target.joint_contrast,
        adapted=True,
    ),
    "a listed substitute is written out, so that it is erased in its turn": Rule(
        when=lambda case: case.target.has_listed_substitute,
        instead=lambda case: case.filler,
        contrast=lambda case: 0,
        adapted=True,
    ),
    "a single name stays, for its adapter to act on": Rule(
        when=lambda case: True,
        instead=lambda case: None,
        contrast=lambda case: case.target.contrast,
        adapted=True,
    ),
}
"""The first rule that applies to a concept decides."""


def replacements(
    prompt: Prompt,
    targets: Sequence[Target],
    responses: WordResponses,
    *,
    similar: bool,
    remove_names: bool,
    last_try: bool = False,
) -> list[Replacement]:
    """Apply the table to each target. `similar` is the operator's default for a substitute."""
    found = {target: words_asking_for(target, prompt, responses) for target in targets}
    only_subject = _only_subject(prompt, found)
    several = remove_names and sum(map(bool, found.values())) > 1
    chosen = []
    for target, spans in found.items():
        unnamed = not (target.described or prompt.spans_naming(target.concept))
        case = Case(
            target,
            spans,
            seen=target.sightings,
            generic=unnamed and are_generic(prompt, spans),
            only_subject=target is only_subject,
            acts=any(acts(prompt.text, span) for span in spans),
            one_of_several=several,
            wants_similar=target.substitute == "similar" or (similar and not target.substitute),
            has_stand_in_noun=bool(target.sightings and stand_in_nouns(target, prompt)),
            last_try=last_try,
        )
        rule = next(rule for rule in RULES.values() if rule.when(case))
        warning = _warning(case) if spans and rule.adapted else ""
        action = rule.instead(case), rule.contrast(case), rule.adapted
        chosen.append(Replacement(target, spans, *action, warning))
    return chosen


def _only_subject(prompt: Prompt, found: dict[Target, list[Span]]) -> Target | None:
    """The concept whose place must be filled, if erasure would leave the prompt no subject."""
    subjects = [
        target
        for target, spans in found.items()
        if target.kind != "style" and not all(is_manner(prompt.text, span) for span in spans)
    ]
    if not subjects or has_other_subject(
        prompt.text, (s for spans in found.values() for s in spans)
    ):
        return None
    # Words inside another concept's longer description go with it, and would take the filler too.
    return min(subjects, key=lambda t: (not t.stand_in, found[t][0][0], -found[t][0][1]))


def _warning(case: Case) -> str:
    """Tell the caller when a concept that should have had a stand-in gets none."""
    if case.substitute or not (case.only_subject or case.wants_similar):
        return ""
    name = case.target.name
    result = "the picture may be empty" if case.only_subject else "it was left out"
    if not (case.target.stand_in or case.target.substitute_words):
        return f'No stand-in for "{name}" has passed verification, so {result}.'
    if case.last_try:
        return f'The drawings with a stand-in for "{name}" did not pass the guard, so {result}.'
    return ""
