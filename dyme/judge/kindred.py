"""Tells a character from its kind: where "a lion" suits a tile better, it is not that lion."""

from collections.abc import Sequence

from torch import Tensor

KINDRED = 0.5
"""The cosine between two captions from which one thing can be taken for the other."""
LEEWAY, SLACK = 0.25, 0.5
"""In logits: how far a noun may beat a name with no pictures, and the least that one with pictures
may fall short of the lead that it has in those."""
UNOPPOSED = 2.0
"""The lead of a name whose tile no kindred noun suits best. No two cosines differ by more."""


def leads(views: Tensor, captions: Tensor, nouns: Tensor) -> Tensor:
    """How far each caption beats the best noun on its view. Both are [pair, embedding]."""
    scores, best = (views @ nouns.T).max(1)
    kindred = (captions * nouns[best]).sum(1) > KINDRED
    return ((views * captions).sum(1) - scores).where(kindred, UNOPPOSED)


def least_lead(own: Sequence[float], scale: float) -> float:
    """What a picture needs, given the leads in the concept's own: less than any, by their range."""
    if not (opposed := [lead for lead in own if lead < UNOPPOSED]):
        return -LEEWAY / scale
    return min(opposed) - max(SLACK / scale, max(opposed) - min(opposed))
