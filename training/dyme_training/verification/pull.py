"""How far a prompt pulls the model towards a concept, by its predictions alone: no judge is needed.

On the model's own pictures of the concept, noised, the name's pull is 1 and its absence's is 0.
"""

import random
import re
from collections.abc import Sequence
from functools import cached_property
from string import ascii_lowercase
from typing import NamedTuple

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.erasure.phrases import mentions, replaced
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora

DEPTHS = (0.1, 0.3)
"""Shares of the way from noise to a picture. Subjects are decided this early."""
KNOWN = 0.5
"""The effect from which the model knows a word, as a share of the effect of one that it draws."""
MOST_LEFT = 0.6
"""Of the name's pull, under its adapter."""
CONTROLS = 6
"""Strings of random letters that are tried in the name's place."""


class Pull(NamedTuple):
    along: float
    """The change in the prediction along the name's, as a share of the name's."""
    size: float
    """The whole change, in the same unit."""


class PullMeter:
    """Compares other prompts and adapters with the name, on a few pictures that it drew."""

    def __init__(
        self, model: ModelFamily, concept: Concept, drawn: Sequence[tuple[str, Tensor]]
    ) -> None:
        """`drawn` holds prompts with their pictures' latents."""
        self._model, self._concept, self._pulls = model, concept, dict[str, Pull]()
        self._prompts = [prompt for prompt, _ in drawn for _ in DEPTHS]
        self._times = model.times(torch.tensor(DEPTHS * len(drawn)))
        clean = torch.cat([latents for _, latents in drawn for _ in DEPTHS])
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0)).to(clean)
        signal, spread = model.mix(self._times)
        self._latents = signal * clean + spread * noise
        self._absent = self._predict(self._reading(""))
        self._named = self._predict(self._prompts) - self._absent

    def of_words(self, words: str) -> Pull:
        """The pull of other words in the name's place."""
        if words not in self._pulls:
            self._pulls[words] = self._pull(self._predict(self._reading(words)) - self._absent)
        return self._pulls[words]

    def knows_name(self, ordinary: str) -> bool:
        """Whether the name moves the model as much as `ordinary`, a thing that it draws, and in
        a way that random letters do not."""
        return self.of_words(ordinary).size * KNOWN < 1 and not self._pulls_as_nonsense

    def fault(self, lora: Lora, ordinary: str) -> str:
        """What is wrong with an adapter for the name, as a clause, if anything is."""
        adapted = self._predict(self._prompts, lora) - self._absent
        if self._pull(adapted - self._named).size < 0.02:
            return "it changes nothing in what the model predicts for the name"
        given = self._concept.substitute if self._concept.has_given_substitute else ""
        left = self._pull(adapted).along
        most = max(MOST_LEFT, self.of_words(given).along + 0.1) if given else MOST_LEFT
        if left > most and self.knows_name(ordinary):
            return f"it leaves {left:.0%} of the name's pull on the model"
        return ""

    @cached_property
    def _pulls_as_nonsense(self) -> bool:
        """Some models draw something for any word, and no adapter can take that pull away."""
        name, rng = self._concept.name, random.Random(0)
        controls = (
            re.sub(r"\w", lambda _: rng.choice(ascii_lowercase), name) for _ in range(CONTROLS)
        )
        return any(self.of_words(control).along > MOST_LEFT for control in controls)

    def _reading(self, words: str) -> list[str]:
        name = self._concept.name
        return [replaced(p, dict.fromkeys(mentions(p, name), words)) for p in self._prompts]

    def _pull(self, change: Tensor) -> Pull:
        unit = self._named.square().sum().clamp(min=1e-12)
        along, size = (change * self._named).sum() / unit, (change.square().sum() / unit).sqrt()
        return Pull(float(along), float(size))

    @torch.no_grad()
    def _predict(self, prompts: Sequence[str], lora: Lora | None = None) -> Tensor:
        model, rows = self._model, len(prompts)
        stacked = {p: Delta(*(m.expand(rows, -1, -1) for m in d)) for p, d in (lora or {}).items()}
        text = model.text.encode(prompts[:: len(DEPTHS)])  # each prompt has a row for each depth
        conditioning = model.condition(text[[at // len(DEPTHS) for at in range(rows)]], stacked)
        output = model.predict(self._latents, self._times, conditioning)
        return model.velocity(output, self._latents, self._times)
