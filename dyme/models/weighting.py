"""Prompts as people write them: `(word:1.3)`, `(word)`, `[word]` and `BREAK`, at any length."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

# The resolver passes over just these weights, so the model reads no name that it did not see.
from dyme.concepts.matching.tokens import WEIGHT

BRACKETS = {"(": 1.1, "[": 1 / 1.1}
HEAVIEST = 10.0
_SYNTAX = (
    rf"\\(?P<escaped>[][()\\])|(?P<open>[(\[])|(?P<close>(?:{WEIGHT.pattern})?\)|\])|\bBREAK\b"
)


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


def unweighting(prompt: str, names: Collection[str]) -> str:
    """The prompt with those names whole and at weight 1, as their adapters were verified."""
    passages = []
    for passage in parse(prompt, names):
        written, done = "", 0
        for start, end in _mentions(passage.text, names):
            written += _written(passage[done:start]) + " ".join(passage.text[start:end].split())
            done = end
        passages.append((written + _written(passage[done:])).strip())
    return " BREAK ".join(passages)


def chunks(
    prompt: str, room: int, length: Callable[[str], int], names: Collection[str] = ()
) -> Iterator[Weighted]:
    """The prompt in pieces of at most `room` tokens, as `length` counts them.

    An adapter acts on the tokens of a name, so each of `names` stays in one piece.
    """
    for passage in parse(prompt, names):
        start, spans = 0, _mentions(passage.text, names)
        inside = {at for first, end in spans for at in range(first + 1, end)}
        while length(passage.text[start:]) > room:
            end = _cut(passage.text, start, room, length, inside)
            yield _stripped(passage[start:end])
            start = end
        yield _stripped(passage[start:])


def parse(prompt: str, names: Collection[str] = ()) -> list[Weighted]:
    """The passages between each `BREAK`. Brackets that are part of one of `names` are text."""
    characters: list[str] = []
    weights: list[float] = []
    opened: list[tuple[str, int]] = []
    breaks, done = [0], 0

    def add(text: str) -> None:
        if text[:1].isalnum() and characters and characters[-1].isalnum():
            text = f" {text}"  # a bracket ends a word, as it does for the resolver
        characters.extend(text)
        weights.extend([1.0] * len(text))

    def close(written: str = "") -> None:
        bracket, start = opened.pop()
        factor = BRACKETS[bracket]
        with suppress(ValueError):
            factor = float(written.strip(":)"))
        weights[start:] = [weight * factor for weight in weights[start:]]

    for found in re.finditer(rf"(?P<name>{_any_of(names)})|{_SYNTAX}", prompt):
        add(prompt[done : found.start()])
        done = found.end()
        if found["open"]:
            opened.append((found["open"], len(characters)))
        elif found["close"] and opened and opened[-1][0] + found[0][-1] in ("()", "[]"):
            close(found[0])
        elif found.lastgroup is None:
            breaks.append(len(characters))
        else:
            add(found["escaped"] or found[0])
    add(prompt[done:])
    while opened:
        close()
    # Below 0, a word of the negative prompt would be drawn, and that prompt is not resolved.
    bounded = (1.0 if math.isnan(each) else min(max(each, 0), HEAVIEST) for each in weights)
    whole = Weighted("".join(characters), tuple(bounded))
    passages = (whole[start:end] for start, end in zip(breaks, [*breaks[1:], None], strict=True))
    return [passage for passage in passages if passage.text.strip()] or [whole]


def _cut(text: str, start: int, room: int, length: Callable[[str], int], inside: set[int]) -> int:
    """Where a piece ends: after a late comma, or else after the last word that fits."""
    ends = range(start + 1, len(text))
    last = start + max(1, bisect(ends, room, key=lambda end: length(text[start:end])))
    free = [end for end in range(last, start, -1) if end not in inside]
    late = last - (last - start) // 4
    commas = [end for end in free if end > late and text[end - 1] in ",.;，。、"]
    spaces = [end for end in free if text[end].isspace()]
    return next(iter(commas or spaces or free), last)


def _mentions(text: str, names: Collection[str]) -> list[tuple[int, int]]:
    return [found.span() for found in re.finditer(_any_of(names), text)]


def _any_of(names: Collection[str]) -> str:
    longest_first = sorted(filter(str.strip, names), key=len, reverse=True)
    spelt = "|".join(r"\s+".join(map(re.escape, name.split())) for name in longest_first)
    return rf"(?i:(?<![a-z0-9])(?:{spelt or '(?!)'})(?![a-z0-9]))"


def _written(piece: Weighted) -> str:
    runs = ((re.sub(r"[][()\\]", r"\\\g<0>", text), weight) for text, weight in piece.runs())
    return "".join(
        text if weight == 1 or text.isspace() else f"({text}:{round(weight, 4):g})"
        for text, weight in runs
    )


def _stripped(piece: Weighted) -> Weighted:
    return piece[len(piece.text) - len(piece.text.lstrip()) : len(piece.text.rstrip())]
