"""Prompts that describe a concept without naming it."""

from collections.abc import Sequence

from dyme.concepts.concept import Concept
from dyme.concepts.embedder import Embedder
from dyme.concepts.resolution import Member


class Descriptions:
    def __init__(self, concepts: Sequence[Concept], embedder: Embedder) -> None:
        self._embedder = embedder
        self._owners = [concept for concept in concepts for _ in concept.descriptions]
        self._vectors = embedder.embed_listed([t for c in concepts for t in c.descriptions])

    def members(self, prompt: str) -> list[Member]:
        scores = self._vectors @ self._embedder.embed([prompt])[0]
        return [
            Member(self._owners[i], "description", prompt) for i in (scores >= 0.7).nonzero()[0]
        ]
