"""A lion, but not that lion: finds words for a name's place, and the contrast that they need."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

from dyme.concepts.lexicon import zipf
from dyme.engine.engine import Engine
from dyme.erasure.phrases import with_article, without_article
from dyme.erasure.replacement import STRONG_CONTRAST
from dyme.erasure.selection import Erasure
from dyme.judge.bank import RECOGNISED
from dyme.judge.calibrator import EXAMPLES
from dyme.judge.clip import Views
from dyme.judge.examples import Drawing
from dyme.judge.thresholds import between
from dyme_adapters.release import Calibration, StandIn
from dyme_training.verification.pull import KNOWN, Pull
from dyme_training.verification.trial import Tally, Trial

RANKED = 10
"""The judge's best nouns, among which the model chooses."""
KINDRED, ALIGNED = 0.45, 0.75
"""The pull from which a word may draw the concept itself, and the cosine from which it is the
concept's everyday word whatever the judge says."""
COMMONER = 0.1
"""The pull that a word gains by being ten times as common, which decides between equals."""
APART = 0.3
"""The least margin, in logits, by which the judge must tell the concept from a rival."""
COMPARED = 2000
"""The most listed concepts that an unrelated noun is kept clear of."""


def candidates(trial: Trial) -> Iterator[StandIn]:
    """The noun that fits the concept's pictures and pulls the model most as its name does.

    After it come the things that the model draws most clearly, unlike anything listed.
    """
    judge, bank, concept = trial.judge, trial.bank, trial.concept
    bare, views = trial.bare(EXAMPLES), trial.best_views()
    pictures = [*compress(bare.drawings, bare.shown)]
    taken = set(re.findall(r"\w+", " ".join([concept.name, *concept.aliases]).lower()))
    taken |= {example.bystander for example in trial.examples[:EXAMPLES]}
    scores = (bank.nouns @ views.T).mean(1)
    least = scores.median() + RECOGNISED / bank.scale
    ranked = [bank.words[at] for at in scores.topk(RANKED).indices.tolist() if scores[at] > least]
    pulls = {noun: trial.meter.of_words(with_article(noun)) for noun in ranked if noun not in taken}

    def fits(noun: str) -> bool:
        along, size = pulls[noun]
        seen = along >= ALIGNED * size or all(trial.shows_noun(d, noun) for d in pictures)
        return size >= KNOWN and seen

    # A group's everyday words are its members', and would draw them.
    if not trial.is_group and (fitting := [*filter(fits, pulls)]):
        noun = max(fitting, key=lambda noun: pulls[noun].along + COMMONER * zipf(noun))
        yield from with_contrasts(with_article(noun), pulls[noun])

    def clearness(noun: str) -> float:
        seen = bank.views[bank.drawn[noun]]
        own = float((seen @ bank.nouns[bank.words.index(noun)]).max())
        return own - judge.score(Views.unplaced(seen), *trial.candidate.listed[:COMPARED])

    clearest = sorted(bank.drawn, key=clearness, reverse=True)[: RANKED // 2]
    for noun in random.Random(concept.id).sample(clearest, len(clearest)):
        if noun not in taken:
            yield StandIn(with_article(noun))


def with_contrasts(words: str, pull: Pull) -> list[StandIn]:
    """The strong one first: a few pictures show an empty picture sooner than a rare leak."""
    contrasts = (STRONG_CONTRAST, STRONG_CONTRAST / 6) if pull.along >= KINDRED else (0,)
    return [StandIn(words, contrast) for contrast in contrasts]


def attempt(trial: Trial, engine: Engine, stand_in: StandIn, count: int) -> Tally | None:
    """Its pictures, if they show the words and nothing listed. They become the concept's rivals.

    One in four may miss, or be more than the judge can tell apart: the guard draws that again.
    """
    judge, candidate, before = trial.judge, trial.candidate, trial.calibration
    target = replace(candidate.target, substitute="similar", stand_in=stand_in)

    def drawn(drawing: Drawing) -> bool:
        alike = before.own and judge.score(drawing.views, trial.concept) > between(
            before.rival, before.own
        )
        return bool(alike) or trial.shows_noun(drawing, without_article(stand_in.words))

    def spoilt(tally: Tally) -> bool:
        found = (judge.found(d.views, candidate.listed, candidate.release) for d in tally.drawings)
        others = Counter(id for ids in found for id in ids if id != trial.concept.id)
        missed = sum(not drawn(d) or _too_alike(trial, d) for d in tally.drawings)
        # A bystander may draw something listed, in its one picture.
        return missed > count // 4 or max(others.values(), default=0) >= min(2, count)

    tally = trial.extend(
        Tally(),
        count,
        engine,
        lambda r: (r, Erasure((target,))),
        spoilt,
        2 if stand_in.contrast else 4,
    )
    if spoilt(tally):
        return None
    trial.calibration = _with_rivals(trial, tally) if before.own else before
    return trial.counted(Tally(), tally.drawings)


def _too_alike(trial: Trial, drawing: Drawing) -> bool:
    """Whether no threshold would pass this picture and still catch the concept's own."""
    judge, own, bare = trial.judge, trial.calibration.own, trial.bare(EXAMPLES)
    if own is None:
        return trial.shows(drawing)
    rival = judge.score(drawing.views, trial.concept)
    caught = sum(judge.score(d.views, trial.concept) > between(rival, own) for d in bare.drawings)
    return own - rival < APART / judge.clip.scale or caught < 0.75 * sum(bare.shown)


def _with_rivals(trial: Trial, tally: Tally) -> Calibration:
    rivals = (d for d in tally.drawings if not _too_alike(trial, d))
    scores = (trial.judge.score(drawing.views, trial.concept) for drawing in rivals)
    return replace(trial.calibration, rival=round(max([trial.calibration.rival, *scores]), 4))
