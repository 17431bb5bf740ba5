"""Where each concept's threshold lies: between the model's own pictures of it, and its rivals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from dyme.judge.bank import Bank
from dyme.judge.clip import Clip
from dyme.judge.explanations import LEEWAY, leads, least_lead
from dyme_adapters.release import Calibration

SHARE, STRICTEST = 0.4, 0.7
"""How far a threshold lies on the way from the rival's score to the concept's own."""
ITSELF = 0.85
"""The share from which an ordinary picture is taken to show the concept, and is no false alarm."""


class Levels(NamedTuple):
    """What the bank's pictures score for each of some captions."""

    centre: Tensor
    rival: Tensor
    innocent: Tensor
    """The best of the pictures that are known to show a noun."""

    @classmethod
    def of(cls, bank: Bank, captions: Tensor) -> "Levels":
        scores = bank.scores(captions)
        centre, rival = bank.levels(scores)
        return cls(centre, rival, scores[bank.known].amax(0) if len(bank.known) else centre)

    def provisional(self, bank: Bank) -> Tensor:
        """Thresholds that borrow a typical noun's scores, for concepts that have no pictures."""
        rival, own = bank.typical
        return self.centre + (self.rival - self.centre).clamp(between(rival, own), ITSELF * own)


@dataclass(frozen=True)
class Thresholds:
    """A cosine for each concept of one list."""

    values: Tensor
    calibrated: Tensor
    """Whether each comes from the concept's own pictures, or is provisional."""
    leads: Tensor
    """The least by which each must beat a kindred noun. It is never more than a near tie."""

    @classmethod
    def of(
        cls, bank: Bank, levels: Levels, calibrations: Sequence[Calibration | None]
    ) -> "Thresholds":
        """All lie further along if the whole list would raise false alarms on the bank.

        A calibration passes over the bank's best pictures, so those are held out for this.
        """
        values = levels.provisional(bank)
        measured = {at: c for at, c in enumerate(calibrations) if c and c.own is not None}
        places = torch.tensor(list(measured), dtype=torch.long, device=values.device)
        rival, own = values.new_tensor([(c.rival, c.own) for c in measured.values()]).view(-1, 2).T
        reached = (levels.innocent[places] - rival) / (own - rival)
        alarms = sorted(reached[reached < ITSELF].tolist())[:-1]  # one is put down to chance
        values[places] = rival + min(STRICTEST, max([SHARE, *alarms])) * (own - rival)
        least = torch.full_like(values, -LEEWAY / bank.scale)
        least[places] = values.new_tensor([c.lead for c in measured.values()]).minimum(
            least[places]
        )
        calibrated = torch.zeros_like(values, dtype=torch.bool).index_fill(0, places, True)
        return cls(values, calibrated, least)

    @classmethod
    def unbanked(cls, count: int, clip: Clip) -> "Thresholds":
        """With no bank, the values are margins over the nouns that suit a tile.

        The whole list gets the prior odds of a hundred nouns, so a long one needs a wider lead.
        """
        logits = torch.ones(count, device=clip.device) / clip.scale
        return cls(2 * logits, logits < 0, math.log1p(count / 100) * logits)


def calibration_of(judge: str, bank: Bank, caption: Tensor, views: Tensor) -> Calibration:
    """From the best view of each of the bare model's pictures. `caption` is [1, embedding]."""
    levels, scores = Levels.of(bank, caption), (views @ caption.T)[:, 0]
    if not (seen := scores > levels.provisional(bank)).any():
        return Calibration(judge)
    own, ordinary = float(scores[seen].quantile(0.5)), bank.scores(caption)
    others = ordinary[ordinary[:, 0] < levels.centre + ITSELF * (own - levels.centre)]
    lead = least_lead(leads(views[seen], caption, bank.nouns).tolist(), bank.scale)
    rival = float(bank.levels(others)[1])
    return Calibration(judge, round(own, 4), round(rival, 4), round(lead, 4))


def between(rival: float, own: float, share: float = SHARE) -> float:
    return rival + share * (own - rival)
