"""Puts the listed name in place of each match: an adapter acts on the tokens it was trained on."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.matcher import rank
from dyme.concepts.matching.prompt import TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import WEIGHT, name_words
from dyme.concepts.matching.vocabulary import LINKS, is_spelling_of

_SYNTAX = re.compile(rf"{WEIGHT.pattern}|[()\[\]{{}}<>|]")
"""Weights and brackets, which say how the model reads the words."""


def rewrite(
    prompt: TokenizedPrompt,
    hits: Sequence[TermHit],
    hierarchy: Hierarchy,
    is_licensed: Callable[[str], bool],
) -> str:
    """The prompt with each match replaced, the longest first. The rest stays as typed."""

    def precedence(hit: TermHit) -> tuple[object, ...]:
        return hit.start - hit.end, is_licensed(hit.term.concept.id), rank(hit), hit.term.is_alias

    typed = prompt.text
    taken, chosen = bytearray(len(typed)), []
    for hit in sorted(hits, key=precedence):
        if not any(taken[hit.start : hit.end]):
            name = hierarchy[hit.term.concept.id].name
            start, end = _with_own_words(prompt, hit, name, taken)
            taken[start:end] = b"\1" * (end - start)
            if not is_licensed(hit.term.concept.id):
                chosen.append(
                    (*_with_own_edges(typed, start, end, name, hit.term.source), name, hit)
                )
    text, done, last = "", 0, None
    for start, end, name, hit in sorted(chosen, key=lambda choice: choice[0]):
        between = typed[done:start]
        again = last and last.concept.id == hit.term.concept.id and last.words != hit.term.words
        last = hit.term
        if again and between == " ":  # two of its names: "Stone Cold Steve Austin"
            done = end
            continue
        text += between
        if not _SYNTAX.search(hit.term.source):
            name = _around_syntax(typed[start:end], name)
        # Glued to a neighbour, the name would be cut into other tokens.
        text += " " * text[-1:].isalnum() + name + " " * typed[end : end + 1].isalnum()
        done = max(done, end)
    return text + typed[done:]


def _with_own_words(
    prompt: TokenizedPrompt, hit: TermHit, name: str, taken: bytearray
) -> tuple[int, int]:
    """The hit and the words of the name that stand beside it, which would else be said twice."""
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


def _with_own_edges(prompt: str, start: int, end: int, *names: str) -> tuple[int, int]:
    """The span with the punctuation that is part of a name, or "Shazam!" would be "Shazam!!"."""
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
    """The name, with the weights and brackets that stood among the typed words."""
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
