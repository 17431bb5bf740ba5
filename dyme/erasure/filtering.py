"""Erasure with no adapters, for a generator that dyme does not run: only the prompt can change."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.resolution import Member, Resolution
from dyme.concepts.segments import Prompt
from dyme.erasure.attribution import WordResponses
from dyme.erasure.editing import edits, replaced_words
from dyme.erasure.phrases import mentions, phrases, replaced
from dyme.erasure.plan import Plan, ReplacedWords
from dyme.erasure.replacement import replacements
from dyme.erasure.selection import Erasure, Target, require_unrefused
from dyme.errors import quoted
from dyme.inputs import InputPicture
from dyme.request import Region, Request

MAX_EDITS = 8
"""A prompt whose removals keep forming listed names is emptied after this many rounds."""
ANYTHING = "a picture"
"""What is asked for when no word is left, since a generator may refuse an empty prompt."""
Resolve = Callable[[str], Resolution]


@dataclass(frozen=True)
class FilteredPlan:
    """A plan with no adapters, and its input picture with every listed concept painted over."""

    plan: Plan
    picture: InputPicture | None = None


def filter_for(subset: Resolution, resolve: Resolve, flagged: Sequence[str] = ()) -> Erasure:
    """The concepts whose words must go from a resolved prompt. Raises ConceptRefused.

    No adapter can confirm a candidate here, so those that were not left to the guard go too.
    """
    require_unrefused(subset)
    return _erasure(subset, resolve, _doubtful(subset, subset.candidates), flagged)


def safe_prompt(subset: Resolution, resolve: Resolve) -> str:
    """A resolved prompt with each listed concept's words taken out, or given its substitute.

    A doubtful name of a style goes too, since a check of the picture would seldom find it.
    """
    styles = [member for member in subset.candidates if member.concept.kind == "style"]
    erasure = _erasure(subset, resolve, _doubtful(subset, styles))
    return _filtered(erasure, lambda target, text: {}, similar=False)[0]


def filtered_plan(
    request: Request,
    erasure: Erasure,
    picture: InputPicture | None,
    *,
    responses: WordResponses,
    similar: bool = False,
) -> FilteredPlan:
    """Decide what another generator is asked for. `similar` is the default for a substitute."""
    text, changes = _filtered(erasure, responses, similar)
    seen, warnings = {target.concept for target in erasure.targets if target.sightings}, []
    if blamed := [change.words for change in changes if change.concept in seen]:
        warnings += [f"A listed concept showed, so it was drawn without {quoted(blamed)}."]
    if picture and request.edit and (regions := request.edit.redrawn):
        picture = _painted_over(picture, regions)
        names = [*dict.fromkeys(region.name for region in regions)]
        warnings += [f"The picture showed {quoted(names)}, so that part was painted over."]
    plan = Plan(replace(request, prompt=text), (), (), tuple(warnings), tuple(changes))
    return FilteredPlan(plan, picture)


def _painted_over(picture: InputPicture, regions: Sequence[Region]) -> InputPicture:
    """The input with its regions filled in. They join its mask, if it has one."""
    if mask := picture.mask and picture.mask.copy():
        for region in regions:
            mask.paste(255, region.box)
    return replace(picture, image=picture.without(regions), mask=mask)


def _doubtful(subset: Resolution, candidates: Sequence[Member]) -> set[str]:
    """The ids of the candidates that do not read as an everyday word, as in "a jean jacket"."""

    def is_meant(words: str) -> bool:
        if not (words.islower() and is_ordinary(words)):
            return True
        ends = {end for _, end in phrases(subset.prompt)}
        return any(end in ends for _, end in mentions(subset.prompt, words))

    return {c.concept.id for c in candidates if not c.other_sense and is_meant(c.matched)}


def _erasure(
    subset: Resolution, resolve: Resolve, doubtful: Set[str], flagged: Sequence[str] = ()
) -> Erasure:
    members = [*subset.members, *(c for c in subset.candidates if c.concept.id in doubtful)]
    # A hit replaces a member's reason, and its description must still go.
    unflagged = resolve(subset.prompt) if flagged else subset
    passages = {m.concept.id: m.matched for m in unflagged.members if m.reason == "description"}
    targets = []
    for member in (each for each in members if each.direct):
        target, described = Target.without_adapter(member.concept), [""]
        if (passage := passages.get(member.concept.id)) and subset.describing:
            described = subset.describing(member.concept, passage)
        elif member.concept.id in doubtful:  # Part of a name is no segment, so its words are given.
            described = [member.matched]
        # No word is to blame for what the input picture brought.
        sightings = flagged.count(member.concept.id) - (member.reason == "picture")
        targets += [replace(target, described=described[0], sightings=sightings)]
        targets += [replace(target, described=more, substitute="absence") for more in described[1:]]

    def for_edit(text: str) -> Erasure:
        return _erasure(resolve(text), resolve, doubtful)

    return Erasure(tuple(targets), segments=subset.segments, for_edit=for_edit)


def _filtered(
    erasure: Erasure, responses: WordResponses, similar: bool
) -> tuple[str, list[ReplacedWords]]:
    """Edit the prompt until it resolves to no words: a removal or a substitute can form a name."""
    changes: list[ReplacedWords] = []
    for _ in range(MAX_EDITS):
        prompt, done = Prompt(erasure.segments), {change.concept for change in changes}
        # A substitute that brought its own concept back is not written a second time.
        targets = [replace(t, substitute="") if t.concept in done else t for t in erasure.targets]
        found = replacements(prompt, targets, responses, similar=similar, remove_names=True)
        if not (chosen := [each for each in found if each.spans]):
            return prompt.text, changes
        changes += (replaced_words(prompt.text, each) for each in chosen)
        assert erasure.for_edit
        text = replaced(prompt.text, edits(chosen), prompt.protected)
        erasure = erasure.for_edit(text or ANYTHING)
    return "", changes
