"""Other reasons for a high score: the tile shows another of its kind, or a piece of something."""

from collections.abc import Sequence

from torch import Tensor

from dyme.judge.hit import Box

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


def is_fragment(boxes: Sequence[Box], scores: Tensor, limit: float, nouns: Tensor) -> bool:
    """Whether one tile alone passes `limit`, and a noun suits a like tile that overlaps it better.

    `scores` holds the concept's score on each tile, and `nouns` the best noun's.
    """
    if int((scores > limit).sum()) > 1:
        return False
    own = boxes[best := int(scores.argmax())]
    width, height = own.right - own.left, own.bottom - own.top
    return any(
        at != best
        and box.right - box.left == width
        and abs(box.left - own.left) < width
        and abs(box.top - own.top) < height
        and nouns[at] > scores[best]
        for at, box in enumerate(boxes)
    )
