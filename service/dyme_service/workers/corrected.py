"""A worker's copy of the embeddings behind the policy's corrections."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dyme.detection.embedding import Embedding
from dyme_service.db.database import Database
from dyme_service.policy.corrections import Corrections, read_embeddings
from dyme_service.policy.snapshot import Policy


class Reviewed(NamedTuple):
    """The corrected regions of each kind, by concept id."""

    not_this: Mapping[str, Sequence[Embedding]]
    """Every region that was flagged."""
    confirmed: Mapping[str, Sequence[Embedding]]
    """The clearest region of each picture."""


def regions_of(embedding: Embedding, indices: list[int]) -> Embedding:
    return replace(embedding, boxes=embedding.boxes[indices], vectors=embedding.vectors[indices])


class CorrectedPictures:
    """Reads each embedding once, and gives the same mappings until a correction or list changes."""

    def __init__(self, database: Database, encoder: str) -> None:
        """Only the corrections that were made under `encoder`, a judge's fingerprint, are read."""
        self._database, self._encoder, self._loading = database, encoder, asyncio.Lock()
        self._regions: dict[str, Embedding] = {}
        self._corrections, self._reviewed = Corrections(), Reviewed({}, {})

    async def under(self, policy: Policy) -> Reviewed:
        async with self._loading:
            if policy.corrections is not self._corrections:
                self._reviewed = await asyncio.to_thread(self._load, policy.corrections)
                self._corrections = policy.corrections
            return self._reviewed

    def _load(self, corrections: Corrections) -> Reviewed:
        wanted = {each.digest for each in corrections.made if each.encoder == self._encoder}
        held = {digest: each for digest, each in self._regions.items() if digest in wanted}
        with self._database.read() as tx:
            for digest, data in read_embeddings(tx, wanted - held.keys()).items():
                held[digest] = Embedding.from_bytes(data)
        self._regions = held
        not_this, confirmed = dict[str, list[Embedding]](), dict[str, list[Embedding]]()
        for id, made in corrections.by_concept.items():
            for each in (each for each in made if each.digest in held):
                if each.kind == "confirmed":
                    confirmed.setdefault(id, []).append(regions_of(held[each.digest], [0]))
                else:
                    not_this.setdefault(id, []).append(held[each.digest])
        return Reviewed(not_this, confirmed)
