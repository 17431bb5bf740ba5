"""AUTOMATIC1111's prompt syntax: `(word:1.3)`, `(word)`, `[word]` and `BREAK`."""

import math
import re
from collections.abc import Sequence, Set
from contextlib import suppress

# The resolver passes over just these weights, so the model reads no name that it did not see.
from dyme.concepts.matching.tokens import WEIGHT
from dyme.concepts.segments import Segment

BRACKET_WEIGHTS = {"(": 1.1, "[": 1 / 1.1}
"""The weight that a bracket gives its words when it holds no number."""
MAX_WEIGHT = 10.0
_SYNTAX = re.compile(
    rf"\\(?P<escaped>[][()\\])|(?P<open>[(\[])|(?P<close>(?:{WEIGHT.pattern})?\)|\])|\bBREAK\b"
)


def parse_weights(segments: Sequence[Segment], erased: Set[str]) -> list[list[Segment]]:
    """Split a prompt at each `BREAK`, and turn its bracket syntax into the segments' weights.

    Brackets inside the name of an `erased` concept are part of that name.
    """
    pieces: list[Segment] = []
    weights: list[float] = []
    opened: list[tuple[str, int]] = []
    breaks = [0]

    def add(segment: Segment, text: str, after_syntax: bool) -> None:
        if after_syntax and text[:1].isalnum() and pieces and pieces[-1].text[-1].isalnum():
            add(Segment(""), " ", False)  # a bracket ends a word, as it does for the resolver
        if text:
            pieces.append(segment._replace(text=text))
            weights.append(1.0)

    def close(written: str = "") -> None:
        bracket, start = opened.pop()
        factor = BRACKET_WEIGHTS[bracket]
        with suppress(ValueError):
            factor = float(written.strip(":)"))
        weights[start:] = [weight * factor for weight in weights[start:]]

    after_syntax = False
    for segment in segments:
        done = 0
        for found in _SYNTAX.finditer(segment.text if erased.isdisjoint(segment.names) else ""):
            add(segment, segment.text[done : found.start()], after_syntax)
            done, after_syntax = found.end(), True
            if found["open"]:
                opened.append((found["open"], len(pieces)))
            elif found["close"] and opened and opened[-1][0] + found[0][-1] in ("()", "[]"):
                close(found[0])
            elif found.lastgroup is None:
                breaks.append(len(pieces))
            else:
                add(segment, found["escaped"] or found[0], False)
        if rest := segment.text[done:]:
            add(segment, rest, after_syntax)
            after_syntax = False
    while opened:
        close()
    # Below 0, a word of the negative prompt would be drawn, and that prompt is not resolved.
    bounded = (1.0 if math.isnan(each) else min(max(each, 0), MAX_WEIGHT) for each in weights)
    whole = [piece._replace(weight=each) for piece, each in zip(pieces, bounded, strict=True)]
    passages = (whole[start:end] for start, end in zip(breaks, [*breaks[1:], None], strict=True))
    return [passage for passage in passages if any(s.text.strip() for s in passage)] or [whole]


def reset_name_weights(segments: Sequence[Segment], erased: Set[str]) -> list[Segment]:
    """Rewrite a weighted prompt so that the names of the `erased` concepts have weight 1.

    Adapters are verified on unweighted names, so `(Simba:1.8)` could overpower one.
    """
    written: list[Segment] = []
    for passage in parse_weights(segments, erased):
        passage = [
            each._replace(text=re.sub(r"[][()\\]", r"\\\g<0>", each.text))
            if erased.isdisjoint(each.names)
            else each._replace(weight=1.0)
            for each in passage
        ]
        for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
            while passage and passage[end].text.isspace():
                del passage[end]
            if passage and passage[end].weight == 1:
                passage[end] = passage[end]._replace(text=strip(passage[end].text))
        written += [Segment(" BREAK "), *passage] if written else passage
    return written
