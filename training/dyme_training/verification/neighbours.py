"""Finds what the model draws that the judge would take for a concept, such as a clown for Santa.

Those pictures become negative examples, so that the guard lets such a bystander through.
"""

from itertools import islice

from dyme.bank import CAST, nouns_prompt
from dyme.detection.wording import caption
from dyme.erasure.phrases import with_article
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_training.verification.pull import KNOWN
from dyme_training.verification.stand_ins import KINDRED
from dyme_training.verification.trial import Trial

RANKED = 15
"""How many nouns are tried of those nearest to the concept's name, and to its pictures."""
PICTURES = 2


def excuse(trial: Trial) -> None:
    """Draws the nouns that are nearest to the concept, and teaches the guard to pass them.

    A word that pulls the model as the name does may draw the concept itself, and is no neighbour.
    """
    if trial.guard.own is None or trial.concept.kind == "style":
        return
    pulls = ((noun, trial.meter.of_words(with_article(noun))) for noun in _nearest_nouns(trial))
    others = (noun for noun, pull in pulls if pull.along < KINDRED and pull.size >= KNOWN)
    nouns = [*islice(others, PICTURES * CAST)]
    casts = (nouns[first::PICTURES] for first in range(min(PICTURES, len(nouns))))
    drawings = trial.draw((Request(nouns_prompt(cast), speed="exact"), Erasure()) for cast in casts)
    trial.guard.excuse([drawing.embedding for drawing in drawings])


def _nearest_nouns(trial: Trial) -> list[str]:
    """The judge's nearest to the concept's caption and to its pictures, in turns."""
    bank, count = trial.bank, min(RANKED, len(trial.bank.words))
    scores = bank.nouns @ bank.captions([caption(trial.concept)])[0], trial.noun_scores()
    turns = zip(*(each.topk(count).indices.tolist() for each in scores), strict=True)
    return list(dict.fromkeys(bank.words[word] for turn in turns for word in turn))
