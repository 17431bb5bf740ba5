"""Puts the listed name in place of each match: an adapter acts on the tokens it was trained on."""

from collections.abc import Callable, Sequence

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.matcher import doubt
from dyme.concepts.matching.prompt import Hit


def rewrite(
    prompt: str, hits: Sequence[Hit], hierarchy: Hierarchy, is_licensed: Callable[[str], bool]
) -> str:
    """Replace each match, the longest first where they overlap. The rest stays as typed."""

    def precedence(hit: Hit) -> tuple[object, ...]:
        return hit.start - hit.end, is_licensed(hit.term.concept.id), doubt(hit), hit.term.alias

    taken, chosen = bytearray(len(prompt)), []
    for hit in sorted(hits, key=precedence):
        if not any(taken[hit.start : hit.end]):
            taken[hit.start : hit.end] = b"\1" * (hit.end - hit.start)
            if not is_licensed(hit.term.concept.id):
                chosen.append(hit)
    text, done, last = "", 0, None
    for hit in sorted(chosen, key=lambda hit: hit.start):
        name = hierarchy[hit.term.concept.id].name
        start, end = _with_own_edges(prompt, hit.start, hit.end, name)
        between = prompt[done:start]
        if hit.term.form and last == name and between == " ":  # two parts: "Uzumaki Naruto"
            done = end
            continue
        # Glued to a neighbour, the name would be cut into other tokens.
        text += between
        text += " " * text[-1:].isalnum() + name + " " * prompt[end : end + 1].isalnum()
        done, last = max(done, end), name
    return text + prompt[done:]


def _with_own_edges(prompt: str, start: int, end: int, name: str) -> tuple[int, int]:
    """Take in punctuation that is part of the name, or "Shazam!" would become "Shazam!!"."""
    if not name[-1].isalnum():
        for size in range(min(len(name), 6), 0, -1):
            if not name[-size].isalnum() and prompt.startswith(name[-size:], end):
                end += size
                break
    if not name[0].isalnum() and prompt[:start].endswith(name[0]):
        start -= 1
    return start, end
