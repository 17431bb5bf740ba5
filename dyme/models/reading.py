"""How the model reads a request's prompts: as its own pipeline does, or with weights and whole."""

from collections.abc import Collection, Sequence
from itertools import accumulate, islice, pairwise

import torch
from torch import Tensor

from dyme.errors import BadRequest
from dyme.models.text import Text, TextEncoder
from dyme.models.weighting import Weighted, chunks

MOST_POSITIONS = 2048
"""Of one prompt's states: 26 pieces for Stable Diffusion, and 4 for FLUX."""


def read_prompts(
    encoder: TextEncoder, prompts: Sequence[str | None], names: Collection[str], *, weighted: bool
) -> list[Text]:
    """One image's prompts. If `weighted`, each is its pieces end to end, padded with empty ones.

    None is the absence of a negative prompt. `names` are those that are being erased.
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
    """A weighted prompt, cut to what the encoder reads at once. Raises BadRequest if too long."""
    room, most = encoder.limit - 2, max(1, MOST_POSITIONS // encoder.no_negative.states.shape[1])
    found = list(islice(chunks(prompt, room, encoder.length, names), most + 1))
    if len(found) > most:
        problem = f"is more than {most} pieces of {room} tokens, or the negative prompt is."
        raise BadRequest("prompt", f"{problem} Shorten it.")
    return found


def _encoded(encoder: TextEncoder, piece: Weighted) -> Text:
    """A weight scales a token's distance from the empty prompt's."""
    text, empty = encoder.read(piece.text), encoder.read("").states
    weights = _token_weights(encoder, piece, empty)
    return Text(text.states + (weights - 1) * (text.states - empty), text.pooled)


def _token_weights(encoder: TextEncoder, piece: Weighted, like: Tensor) -> Tensor:
    """[token, 1]"""
    runs, weights = piece.runs(), like.new_ones(like.shape[1], 1)
    prefixes = [each.rstrip() for each in accumulate((text for text, _ in runs), initial="")]
    for segment in encoder.segments:
        edges = segment.ends(prefixes).tolist()
        for (_, weight), (first, end) in zip(runs, pairwise(edges), strict=True):
            weights[segment.span][first:end] = weight
    return weights
