"""A worker's copy of the embeddings behind the policy's corrections."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dyme.detection.embedding import Embedding
from dyme_service.db.database import Database
from dyme_service.policy.corrections import CorrectionKind, Corrections, read_embeddings
from dyme_service.policy.snapshot import Policy


class Reviewed(NamedTuple):
    """The corrected pictures of each kind, by concept id."""

    not_this: Mapping[str, Sequence[Embedding]]
    confirmed: Mapping[str, Sequence[Embedding]]


class CorrectedPictures:
    """Reads each embedding once, and gives the same mappings until a correction or list changes."""

    def __init__(self, database: Database) -> None:
        self._database, self._loading = database, asyncio.Lock()
        self._embeddings: dict[str, Embedding] = {}
        self._corrections, self._reviewed = Corrections(), Reviewed({}, {})

    async def under(self, policy: Policy) -> Reviewed:
        if not policy.corrections.made:
            return Reviewed({}, {})
        async with self._loading:
            if policy.corrections is not self._corrections:
                self._reviewed = await asyncio.to_thread(self._load, policy.corrections)
                self._corrections = policy.corrections
            return self._reviewed

    def _load(self, corrections: Corrections) -> Reviewed:
        wanted = {each.digest for each in corrections.made}
        held = {digest: each for digest, each in self._embeddings.items() if digest in wanted}
        with self._database.read() as tx:
            new = read_embeddings(tx, wanted - held.keys())
        held |= {digest: Embedding.from_bytes(data) for digest, data in new.items()}
        self._embeddings = held

        def pictures(kind: CorrectionKind) -> dict[str, list[Embedding]]:
            found = {
                id: [
                    held[each.digest] for each in made if each.kind == kind and each.digest in held
                ]
                for id, made in corrections.by_concept.items()
            }
            return {id: embeddings for id, embeddings in found.items() if embeddings}

        return Reviewed(pictures("not_this"), pictures("confirmed"))
