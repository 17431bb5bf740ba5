"""A lion, but not that lion: finds words for a name's place, and the contrast that they need."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

from dyme.concepts.lexicon import zipf
from dyme.detection.examples import ALIKE
from dyme.erasure.phrases import with_article, without_article
from dyme.erasure.replacement import STRONG_CONTRAST
from dyme.erasure.selection import Erasure
from dyme_adapters.release import StandIn
from dyme_training.verification.drawing import FIRST_PICTURES, Drawing
from dyme_training.verification.pull import KNOWN, Pull
from dyme_training.verification.trial import Served, Tally, Trial

RANKED = 30
"""The judge's best nouns, among which the model chooses."""
KINDRED, ALIGNED = 0.45, 0.75
"""The pull from which a word may draw the concept itself, and the cosine from which it is the
concept's everyday word whatever the judge says."""
COMMONER = 0.1
"""The pull that a word gains by being ten times as common, which decides between equals."""


def candidates(trial: Trial) -> Iterator[StandIn]:
    """The noun that fits the concept's pictures and pulls the model most as its name does.

    After it come the things that the model draws, and that are least like anything listed.
    """
    bank, concept, bare = trial.bank, trial.concept, trial.bare(FIRST_PICTURES)
    pictures = [*compress(bare.drawings, bare.shown)]
    taken = set(re.findall(r"\w+", " ".join([concept.name, *concept.aliases]).lower()))
    taken |= {probe.bystander for probe in trial.probes[:FIRST_PICTURES]}

    def pull(noun: str) -> Pull:
        return trial.meter.of_words(with_article(noun))

    def fits(noun: str) -> bool:
        along, size = pull(noun)
        seen = along >= ALIGNED * size or all(trial.shows_noun(d, noun) for d in pictures)
        return size >= KNOWN and seen

    if not trial.is_group:  # A group's everyday words are its members', and would draw them.
        ranked = (bank.words[at] for at in trial.noun_scores().topk(RANKED).indices.tolist())
        if fitting := [noun for noun in ranked if noun not in taken and fits(noun)]:
            noun = max(fitting, key=lambda noun: pull(noun).along + COMMONER * zipf(noun))
            yield from with_contrasts(with_article(noun), pull(noun))

    unrelated = [noun for noun in trial.unrelated if noun in bank.drawn and noun not in taken]
    clearest = unrelated[: max(1, len(trial.unrelated) // 3)]
    yield from (
        StandIn(with_article(n)) for n in random.Random(concept.id).sample(clearest, len(clearest))
    )


def with_contrasts(words: str, pull: Pull) -> list[StandIn]:
    """The strong one first: a few pictures show an empty picture sooner than a rare leak."""
    contrasts = (STRONG_CONTRAST, STRONG_CONTRAST / 6) if pull.along >= KINDRED else (0,)
    return [StandIn(words, contrast) for contrast in contrasts]


def served(trial: Trial, stand_in: StandIn) -> Served:
    """Draws each probe with `stand_in` in the name's place."""
    target = replace(trial.candidate.target, substitute="similar", stand_in=stand_in)
    return lambda request: (request, Erasure((target,)))


def attempt(trial: Trial, stand_in: StandIn, count: int) -> Tally | None:
    """A stand-in's pictures, if they show its words and nothing listed. The guard learns them.

    One in four may miss, or be more than the judge can tell apart: the guard draws that again.
    """
    guard = trial.guard

    def is_missed(drawing: Drawing) -> bool:
        alike = guard.likeness(drawing.embedding) > ALIKE
        drawn = alike or trial.shows_noun(drawing, without_article(stand_in.words))
        return not drawn or guard.is_itself(drawing.embedding)

    def should_reject(tally: Tally) -> bool:
        others = Counter(id for each in tally.drawings for id in guard.others_in(each.embedding))
        missed = sum(map(is_missed, tally.drawings))
        # A bystander may draw something listed, in its one picture.
        return missed > count // 4 or max(others.values(), default=0) > count / 2

    together = 2 if stand_in.contrast else 4
    tally = trial.extend(Tally(), count, served(trial, stand_in), should_reject, together)
    rejected = should_reject(tally)
    # Even a rejected stand-in's look-alikes are what the guard's first redrawing will show.
    guard.excuse([drawing.embedding for drawing in tally.drawings])
    return None if rejected else trial.counted(Tally(), tally.drawings)
