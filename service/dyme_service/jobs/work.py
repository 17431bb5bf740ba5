"""Estimates the work that a request asks for, by which it is rate-limited and takes its turn."""

import math
import re

from dyme.concepts.segments import Segment
from dyme.concepts.weights import parse_weights
from dyme.inputs import drawn_size
from dyme.request import ModelFacts
from dyme_service.jobs.params import GenerationParams, most_pixels
from dyme_service.settings import Settings

EXTRA_CHUNK_COST = 0.2
"""The share of an image's cost that each chunk of a weighted prompt adds, after the first.

`benchmarks/small_inputs.py` compares the charge with the demo model's measured cost.
"""
_TOKEN = re.compile(r"[A-Za-z]{1,6}|\S")
"""Approximates a tokenizer, which an API process lacks: up to six letters, or one other symbol."""


def work_of(
    params: GenerationParams, sent: tuple[int, int] | None, facts: ModelFacts, limits: Settings
) -> int:
    """A job's cost, in images at the model's default settings. No image counts as less than one.

    `sent` is the size of an edit's input picture. An edit is charged for all its steps, since a
    listed concept in its input is redrawn from noise.
    """
    width, height = facts.size_of(request := facts.completed(params.request(0)))
    if sent:
        most = most_pixels(facts, limits)
        width, height = drawn_size(sent, params.width, params.height, facts, most)
    # A size past the limit is refused, and costs nothing more.
    area = min(width * height / (facts.width * facts.height), limits.max_area)
    steps = (request.steps or facts.steps) / facts.steps
    prompts = (params.prompt, params.negative_prompt)
    chunks = max(_chunks(each, facts.token_limit) for each in prompts) if params.weighted else 1
    return round(params.n * max(1, area * steps) * (1 + EXTRA_CHUNK_COST * (chunks - 1)))


def _chunks(prompt: str, token_limit: int) -> int:
    """Estimate how many times the text encoder is filled by a weighted prompt."""
    passages = ("".join(s.text for s in each) for each in parse_weights([Segment(prompt)], set()))
    return max(1, sum(math.ceil(len(_TOKEN.findall(each)) / token_limit) for each in passages))
