"""Random pictures with their captions."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from transformers import CLIPTokenizer
from wordfreq import top_n_list

from benchmarks.lookalikes.artwork import BACKDROPS
from benchmarks.lookalikes.catalogue import ARTISTS, Subject, drawings, subjects
from benchmarks.small_models.captions import ENDINGS, JOINS, LARGEST_CAST, OPENINGS
from benchmarks.small_models.sprites import EMPTY

DOMINANCE = 0.6
"""The share of an everyday word's pictures that show the listed character."""

Mention = tuple[float, ...]
"""What one phrase of a caption asks for: the chance of each drawing."""


@dataclass(frozen=True)
class Batch:
    captions: list[str]
    ids: Tensor  # [batch, token]
    mentions: Tensor  # [batch, mention, drawing]; zeros after a caption's last mention
    backdrops: Tensor  # [batch]
    layouts: Tensor  # [batch, row, column]: a drawing, or EMPTY


@cache
def by_name(name: str) -> Mention:
    """A character's name asks for it, and a series' or a brand's for any of its characters."""
    meant = [
        d.is_character and name in (d.subject.name, d.subject.series, d.subject.brand)
        for d in drawings()
    ]
    return tuple(one / sum(meant) for one in meant)


@cache
def by_word(subject: Subject) -> Mention:
    own, other = DOMINANCE if subject.name else 1.0, (1 - DOMINANCE) / (len(ARTISTS) - 1)
    return tuple((d.subject == subject) * (other if d.is_lookalike else own) for d in drawings())


class Scenes:
    """An endless, seeded stream of scenes. Other English words turn up, and draw nothing."""

    def __init__(self, seed: int, tokenizer: CLIPTokenizer) -> None:
        self.random, self.tokenizer = random.Random(seed), tokenizer
        self.encode = cache(lambda text: tokenizer.encode(text, add_special_tokens=False))
        taken = {subject.word for subject in subjects()}
        words = [word for word in top_n_list("en", 20_000) if word.removesuffix("s") not in taken]
        self.idle_words = words + words[:2000] * 5
        self.subjects: Sequence[Subject] = subjects()
        """The subjects from which each scene's cast is drawn."""

    def batch(
        self, size: int, rows: int, columns: int, counts: Sequence[float], uncaptioned: float = 0
    ) -> Batch:
        """`counts` weighs the casts of 0, 1, 2... subjects. A share of captions is left empty."""
        rng, cells, limit = self.random, rows * columns, self.tokenizer.model_max_length
        start, end = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        captions, ids, layouts = [], [], []
        mentions = torch.zeros(size, LARGEST_CAST, len(drawings()))
        while len(ids) < size:
            phrases, cast = self._caption(min(cells, *rng.choices(range(len(counts)), counts)))
            tokens = [token for phrase in phrases for token in self.encode(phrase)]
            if len(tokens) > limit - 2:
                continue
            if cast:
                mentions[len(ids), : len(cast)] = torch.tensor(cast)
            tokens = [] if rng.random() < uncaptioned else tokens
            captions.append(" ".join(filter(None, phrases)) if tokens else "")
            ids.append([start, *tokens, *[end] * (limit - 1 - len(tokens))])
            drawn = [rng.choices(range(len(mention)), mention)[0] for mention in cast]
            layouts.append(rng.sample(drawn + [EMPTY] * (cells - len(drawn)), cells))
        backdrops = torch.tensor(rng.choices(range(len(BACKDROPS)), k=size))
        grids = torch.tensor(layouts).view(size, rows, columns)
        return Batch(captions, torch.tensor(ids), mentions, backdrops, grids)

    def _caption(self, count: int) -> tuple[list[str], list[Mention]]:
        rng, cast = self.random, []
        phrases = [*self._idle(0.15), rng.choice(OPENINGS)]
        for subject in rng.sample(self.subjects, count):
            join = rng.choice(JOINS) if cast else ""
            words, mention = self._mention(subject, count)
            phrases += [join, *self._idle(0.06), words]
            cast.append(mention)
            if rng.random() < 0.08:
                phrases += [rng.choice(JOINS), "a", *self._idle(1)]
        ending = rng.choice(ENDINGS) if rng.random() < 0.3 else ""
        return [*phrases, ending, *self._idle(0.2 if cast else 0.9)], cast

    def _mention(self, subject: Subject, count: int) -> tuple[str, Mention]:
        rng = self.random
        if not subject.name or rng.random() < 0.4:
            return f"{rng.choice(('a', 'a', 'an', 'the', ''))} {subject.word}", by_word(subject)
        if rng.random() < 0.15 / count:
            group = rng.choice((subject.series, subject.series, subject.brand))
            return group, by_name(group)
        ways = (subject.name, subject.name, subject.second_name, subject.description)
        return rng.choice(ways), by_name(subject.name)

    def _idle(self, chance: float) -> list[str]:
        if self.random.random() >= chance:
            return []
        return self.random.choices(self.idle_words, k=self.random.choice((1, 1, 1, 2, 3, 5)))
