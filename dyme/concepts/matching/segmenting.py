"""Turns a prompt and its matches into segments.

Each sure match is spelt as it is listed, since an adapter acts on the tokens it was trained on.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.matcher import rank
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import WEIGHT, name_words
from dyme.concepts.matching.vocabulary import LINKS, is_spelling_of
from dyme.concepts.segments import Cover, Segment, Span

_SYNTAX = re.compile(rf"{WEIGHT.pattern}|[()\[\]{{}}<>|]")
"""Matches prompt-weighting syntax: brackets, bars, and weights such as ":1.2"."""
_OPENER, _CLOSER = r"\\?[(\[{<]", rf"(?:{WEIGHT.pattern})?\\?[)\]}}>]"


@dataclass(eq=False)
class _Claim:
    """A span of the prompt that is assigned to one hit, with the concepts that it names."""

    hit: TermHit
    span: Span
    cover: Cover
    name: str
    concepts: tuple[str, ...]


_Claims = list[_Claim | None]
"""For each character of a prompt, the matched name that it belongs to, or None."""


def segmented(
    prompt: TokenizedPrompt,
    hits: Sequence[TermHit],
    hierarchy: Hierarchy,
    is_licensed: Callable[[str], bool],
) -> tuple[str, tuple[Segment, ...]]:
    """Respell the prompt's matched names as they are listed. Return the text and its segments.

    The text keeps brackets where they were typed: `(Taylor:1.2) Swift`. In the segments a name is
    whole, and a bracket that was inside it stands before or after it.
    """
    typed = prompt.text
    if not hits:
        return typed, (Segment(typed),)
    claims = _claims(prompt, hits, hierarchy, is_licensed)
    text, segments, done, last = "", list[Segment](), 0, None
    for claim in (each for each in dict.fromkeys(claims) if each and each.cover == "name"):
        term, name = claim.hit.term, claim.name
        start, end = _with_own_edges(typed, *claim.span, name, term.source)
        again = last and last.concept.id == term.concept.id and last.words != term.words
        last = term
        if again and typed[done:start] == " ":  # two of its names: "Stone Cold Steve Austin"
            done = end
            continue
        inside = "" if _SYNTAX.search(term.source) else typed[start:end]
        left, closers, openers, right = _moved_brackets(typed, done, start, end, inside)
        text += typed[done:start]
        # Glued to a neighbour, the name would be cut into other tokens.
        text += _gap(text[-1:]) + _around_syntax(inside, name) + _gap(typed[end : end + 1])
        text += typed[end:right]
        segments += _as_typed(typed, claims, done, left)
        before = closers or _gap(segments[-1].text[-1] if segments else "")
        after = openers or _gap(typed[right : right + 1])
        whole = Segment(before), Segment(name, "name", claim.concepts), Segment(after)
        segments += (segment for segment in whole if segment.text)
        done = max(done, right)
    return text + typed[done:], (*segments, *_as_typed(typed, claims, done, len(typed)))


def _claims(
    prompt: TokenizedPrompt,
    hits: Sequence[TermHit],
    hierarchy: Hierarchy,
    is_licensed: Callable[[str], bool],
) -> _Claims:
    """Assign each character to one hit at most: sure names, then exceptions, and longest first."""

    def precedence(hit: TermHit) -> tuple[object, ...]:
        licensed = is_licensed(hit.term.concept.id)
        # A licence does not cover a listed name that was typed as its middle name.
        parted = licensed and hit.fit == Fit.REARRANGED and hit.last > hit.first + 1
        order = hit.confidence != Confidence.SURE, not hit.excepted, parted, hit.start - hit.end
        return *order, licensed, rank(hit), hit.term.is_alias

    claims: _Claims = [None] * len(prompt.text)
    for hit in sorted(hits, key=precedence):
        id, span = hit.term.concept.id, (hit.start, hit.end)
        name = hierarchy[id].name
        verbatim = hit.fit == Fit.EXACT and prompt.text[slice(*span)].lower() == name.lower()
        holder = next(filter(None, claims[hit.start : hit.end]), None)
        cover: Cover
        if hit.excepted:
            cover = "exception"
        elif hit.confidence == Confidence.SURE and is_licensed(id):
            cover, span = "licence", _with_own_words(prompt, hit, name, claims)
        elif holder:  # Namesakes share a claim, as does "Spider" with another list's "Spider-Man".
            if verbatim or {*name_words(name)} <= {*name_words(holder.name)}:
                holder.concepts += (id,) * (id not in holder.concepts)
            continue
        elif hit.confidence == Confidence.SURE:
            cover, span = "name", _with_own_words(prompt, hit, name, claims)
        elif verbatim:
            cover = "doubtful"
        else:
            continue
        claim = _Claim(hit, span, cover, name, (id,))
        claims[slice(*span)] = [held or claim for held in claims[slice(*span)]]
    return claims


def _as_typed(typed: str, claims: _Claims, start: int, end: int) -> Iterator[Segment]:
    """Yield segments for `typed[start:end]`, the unchanged text between two respelt names."""
    for claim, run in groupby(claims[start:end]):
        text = typed[start : (start := start + len(list(run)))]
        yield Segment(text, claim.cover, claim.concepts) if claim else Segment(text)


def _gap(neighbour: str) -> str:
    return " " * neighbour.isalnum()


def _moved_brackets(
    typed: str, done: int, start: int, end: int, inside: str
) -> tuple[int, str, str, int]:
    """Take the brackets out of a name's typed words, which are `inside`.

    Gives the name's start, the closing brackets to put before it, the opening ones to put after
    it, and its end. The span grows over the partner of a bracket that would be left empty.
    """
    closers, openers = list[str](), list[str]()
    for opener, closer in re.findall(f"({_OPENER})|({_CLOSER})", inside):
        if opener:
            openers.append(opener)
        elif openers:
            openers.pop()
        else:
            closers.append(closer)
    while closers and (found := re.search(rf"{_OPENER}\Z", typed[done:start])):
        start, closers = start - len(found[0]), closers[1:]
    while openers and (found := re.match(_CLOSER, typed[end:])):
        end, openers = end + len(found[0]), openers[:-1]
    return start, "".join(closers), "".join(openers), end


def _with_own_words(prompt: TokenizedPrompt, hit: TermHit, name: str, taken: _Claims) -> Span:
    """Widen a hit over adjacent words of its full name, which respelling would otherwise repeat."""
    if hit.term.form == Form.WHOLE and not hit.term.is_alias:
        return hit.start, hit.end
    words = name_words(name)
    left = {word for word in words if word not in LINKS} - set(hit.term.words.split())
    start, end = hit.start, hit.end
    first = bisect_left(prompt.words, (start,))
    last = bisect_left(prompt.words, (end,)) - 1
    if first > last or (prompt.words[first].start, prompt.words[last].end) != (start, end):
        return start, end

    def own(position: int, side: int) -> str | None:
        word = prompt.beside(position, side)
        if not word or taken[prompt.words[position + side].start]:
            return None
        spelt = (w for w in words if w == word or (side < 0 and is_spelling_of(word, w)))
        return next((w for w in spelt if w in left), None)

    while word := own(last, 1):
        left.remove(word)
        last += 1
    left |= {"the"} & set(words[:1])
    while word := own(first, -1):
        left.remove(word)
        first -= 1
    return prompt.words[first].start, prompt.words[last].end


def _with_own_edges(prompt: str, start: int, end: int, *names: str) -> Span:
    """Widen a span over the name's own punctuation, or respelling would give "Shazam!!"."""
    endings = [name[-size:] for name in names for size in range(min(len(name), 6), 0, -1)]
    for ending in endings:
        marks = not ending[0].isalnum() and not ending[-1].isalnum()
        balanced = ending[-1] != ")" or "(" in prompt[start:end] + ending  # else it is a weight's
        if marks and balanced and prompt.startswith(ending, end):
            end += len(ending)
            break
    if any(not name[0].isalnum() and prompt[:start].endswith(name[0]) for name in names):
        start -= 1
    return start, end


def _around_syntax(typed: str, name: str) -> str:
    """Write the listed `name` with the weights and brackets that the `typed` words contained."""
    gaps = [
        gap for gap in re.findall(rf"(?:{WEIGHT.pattern}|[\W_])+", typed) if _SYNTAX.search(gap)
    ]
    if not gaps:
        return name
    words = name.split(" ", len(gaps))
    if len(words) > len(gaps):  # (Taylor:1.2) Swift
        return "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=True))
    syntax = "".join(_SYNTAX.findall("".join(gaps)))
    return syntax + name if syntax[0] in "([{<" and syntax[-1] in "([{<" else name + syntax
