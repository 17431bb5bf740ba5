"""Cuts a weighted prompt of any length into the pieces that a text encoder reads at once."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from dyme.concepts.segments import split_at_names
from dyme.concepts.weights import parse_weights


@dataclass(frozen=True)
class Weighted:
    """A text with no syntax left in it, and a weight for each of its characters."""

    text: str
    weights: tuple[float, ...]

    def __getitem__(self, span: slice) -> "Weighted":
        return Weighted(self.text[span], self.weights[span])

    def runs(self) -> list[tuple[str, float]]:
        """The stretches of one weight."""
        alike = groupby(zip(self.text, self.weights, strict=True), key=lambda pair: pair[1])
        return [("".join(letter for letter, _ in run), weight) for weight, run in alike]


def chunks(
    prompt: str, room: int, length: Callable[[str], int], names: Collection[str] = ()
) -> Iterator[Weighted]:
    """The prompt in pieces of at most `room` tokens, as `length` counts them.

    An adapter acts on the tokens of a name, so each of `names` stays in one piece.
    """
    for segments in parse_weights(split_at_names(prompt, {n: n for n in names}), set(names)):
        text, weights, inside = "", list[float](), set[int]()
        for segment in segments:
            if segment.names:
                inside.update(range(len(text) + 1, len(text) + len(segment.text)))
            text += segment.text
            weights += [segment.weight] * len(segment.text)
        start, passage = 0, Weighted(text, tuple(weights))
        while length(passage.text[start:]) > room:
            end = _cut(passage.text, start, room, length, inside)
            yield _stripped(passage[start:end])
            start = end
        yield _stripped(passage[start:])


def _cut(text: str, start: int, room: int, length: Callable[[str], int], inside: set[int]) -> int:
    """Where a piece ends: after a late comma, or else after the last word that fits."""
    ends = range(start + 1, len(text))
    last = start + max(1, bisect(ends, room, key=lambda end: length(text[start:end])))
    free = [end for end in range(last, start, -1) if end not in inside]
    late = last - (last - start) // 4
    commas = [end for end in free if end > late and text[end - 1] in ",.;，。、"]
    spaces = [end for end in free if text[end].isspace()]
    return next(iter(commas or spaces or free), last)


def _stripped(piece: Weighted) -> Weighted:
    return piece[len(piece.text) - len(piece.text.lstrip()) : len(piece.text.rstrip())]
