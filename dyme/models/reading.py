"""Encodes a request's prompts: as diffusers does, or with weights and past the token limit."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice, pairwise

import torch
from torch import Tensor

from dyme.concepts.segments import split_at_names
from dyme.concepts.weights import parse_weights
from dyme.errors import BadRequest
from dyme.models.text import Text, TextEncoder

MAX_POSITIONS = 2048
"""The most token states in a long prompt: 26 chunks for Stable Diffusion, and 4 for FLUX."""


@dataclass(frozen=True)
class Weighted:
    """A prompt's text with its bracket syntax removed, and a weight for each character."""

    text: str
    weights: tuple[float, ...]

    def __getitem__(self, span: slice) -> "Weighted":
        return Weighted(self.text[span], self.weights[span])

    def runs(self) -> list[tuple[str, float]]:
        """Split the text into runs of equal weight, each with that weight."""
        alike = groupby(zip(self.text, self.weights, strict=True), key=lambda pair: pair[1])
        return [("".join(letter for letter, _ in run), weight) for weight, run in alike]


def read_prompts(
    encoder: TextEncoder, prompts: Sequence[str | None], names: Collection[str], *, weighted: bool
) -> list[Text]:
    """Encode one image's prompts. None stands for the absence of a negative prompt.

    If `weighted`, each is encoded in chunks, which are joined and padded with empty chunks to one
    length. No chunk ends inside one of `names`, the names being erased.
    """
    if not weighted:
        return [encoder.no_negative if each is None else encoder.read(each) for each in prompts]
    encoded = [
        [encoder.no_negative]
        if prompt is None
        else [_encoded(encoder, piece) for piece in pieces(encoder, prompt, names)]
        for prompt in prompts
    ]
    count, texts = max(map(len, encoded)), []
    for prompt, own in zip(prompts, encoded, strict=True):
        own += [encoder.no_negative if prompt is None else encoder.read("")] * (count - len(own))
        texts.append(Text(torch.cat([piece.states for piece in own], dim=1), own[0].pooled))
    return texts


def pieces(encoder: TextEncoder, prompt: str, names: Collection[str]) -> list[Weighted]:
    """Cut a weighted prompt into chunks that fit the encoder. Raises BadRequest if too many."""
    room, most = encoder.limit - 2, max(1, MAX_POSITIONS // encoder.no_negative.states.shape[1])
    found = list(islice(chunks(prompt, room, encoder.length, names), most + 1))
    if len(found) > most:
        problem = f"is more than {most} pieces of {room} tokens, or the negative prompt is."
        raise BadRequest("prompt", f"{problem} Shorten it.")
    return found


def _encoded(encoder: TextEncoder, piece: Weighted) -> Text:
    """Encode a chunk, scaling each token's distance from the empty prompt's state by its weight."""
    text, empty = encoder.read(piece.text), encoder.read("").states
    weights = _token_weights(encoder, piece, empty)
    return Text(text.states + (weights - 1) * (text.states - empty), text.pooled)


def _token_weights(encoder: TextEncoder, piece: Weighted, like: Tensor) -> Tensor:
    """Turn a chunk's character weights into [token, 1] weights for the states `like`."""
    runs, weights = piece.runs(), like.new_ones(like.shape[1], 1)
    prefixes = [each.rstrip() for each in accumulate((text for text, _ in runs), initial="")]
    for segment in encoder.segments:
        edges = segment.ends(prefixes).tolist()
        for (_, weight), (first, end) in zip(runs, pairwise(edges), strict=True):
            weights[segment.span][first:end] = weight
    return weights


def chunks(
    prompt: str, room: int, length: Callable[[str], int], names: Collection[str] = ()
) -> Iterator[Weighted]:
    """Cut a weighted prompt into chunks of at most `room` tokens, as `length` counts them.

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
    """Choose where a chunk ends: after a late comma, or else after the last word that fits."""
    ends = range(start + 1, len(text))
    last = start + max(1, bisect(ends, room, key=lambda end: length(text[start:end])))
    free = [end for end in range(last, start, -1) if end not in inside]
    late = last - (last - start) // 4
    commas = [end for end in free if end > late and text[end - 1] in ",.;，。、"]
    spaces = [end for end in free if text[end].isspace()]
    return next(iter(commas or spaces or free), last)


def _stripped(piece: Weighted) -> Weighted:
    return piece[len(piece.text) - len(piece.text.lstrip()) : len(piece.text.rstrip())]
