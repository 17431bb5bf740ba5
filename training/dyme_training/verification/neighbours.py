"""Finds what the model draws that the judge would take for a concept, such as a clown for Santa.

Those pictures become the concept's rivals, so that the guard lets such a bystander through.
"""

from dataclasses import replace
from itertools import compress, islice

from torch import Tensor

from dyme.erasure.phrases import with_article
from dyme.judge.bank import CAST, STRAYS
from dyme.judge.calibrator import EXAMPLES
from dyme.judge.thresholds import SHARE, between
from dyme.judge.wording import nouns_prompt
from dyme.request import Request
from dyme_training.verification.pull import KNOWN, Pull
from dyme_training.verification.stand_ins import APART, KINDRED
from dyme_training.verification.trial import Trial

RANKED = 5
"""How many nouns are tried of those nearest to the concept's name, and to its pictures."""
PICTURES = 2
HEADROOM = 0.1
"""The margin, in logits, that is left between a raised threshold and the weakest own picture."""


def add_as_rivals(trial: Trial) -> None:
    """Raises the threshold over neighbours in the bank, and in two pictures of the nearest nouns.

    A word that pulls the model as the name does may draw the concept itself, and is no neighbour.
    """
    judge, bank, concept, before = trial.judge, trial.bank, trial.concept, trial.calibration
    # A concept with reference pictures is verified by those, which the bank cannot be held to.
    if before.own is None or concept.kind == "style" or concept.pictures:
        return

    def pull(noun: str) -> Pull:
        return trial.meter.of_words(with_article(noun))

    alarming = between(before.rival, before.own) - APART / bank.scale
    caption = judge.scorer.embedded([concept])

    nearest = _nearest_nouns(trial, caption[0])
    others = (noun for noun in nearest if pull(noun).along < KINDRED and pull(noun).size >= KNOWN)
    nouns = [*islice(others, PICTURES * CAST)]
    casts = (nouns[first::PICTURES] for first in range(min(PICTURES, len(nouns))))
    drawings = judge.calibrator.drawer.bare([Request(nouns_prompt(cast)) for cast in casts])
    scores = [judge.score(drawing.views, concept) for drawing in drawings if not drawing.broken]

    banked = bank.scores(caption)[:, 0].topk(min(STRAYS, len(bank.views)))
    for score, picture in zip(banked.values.tolist(), banked.indices.tolist(), strict=True):
        if score > alarming and all(pull(noun).along < KINDRED for noun in bank.words_of(picture)):
            scores.append(score)

    # The threshold stays under every picture of the concept, and rises only if that helps.
    bare = trial.bare(EXAMPLES)
    weakest = min(judge.score(each.views, concept) for each in compress(bare.drawings, bare.shown))
    ceiling = weakest - HEADROOM / bank.scale
    if cleared := [score for score in scores if alarming < score < ceiling]:
        rival = min(max(cleared), (ceiling - SHARE * before.own) / (1 - SHARE))
        trial.calibration = replace(before, rival=round(max(before.rival, rival), 4))


def _nearest_nouns(trial: Trial, caption: Tensor) -> list[str]:
    """The judge's nearest to the concept's caption and to its pictures, in turns."""
    bank = trial.bank
    centre = bank.nouns.mean(0)
    by_name = (bank.nouns - centre) @ (caption - centre)
    by_picture = (trial.best_views() @ bank.nouns.T).mean(0) - bank.medians
    count = min(RANKED, len(bank.words))
    turns = zip(*(each.topk(count).indices.tolist() for each in (by_name, by_picture)), strict=True)
    return list(dict.fromkeys(bank.words[word] for turn in turns for word in turn))
