"""Corrections of the judge: reviewed pictures that are references of a concept, or are not it.

A correction is a closed review that keeps its embedding. The policy holds only the digests, and
the workers that have a judge load the embeddings.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from sqlalchemy import Connection, select

from dyme_adapters.canonical import digest_of
from dyme_service.db.tables import reviews
from dyme_service.policy.notices.lineage import Anchor, Lineage
from dyme_service.policy.notices.notice import Notice

CorrectionKind = Literal["not_this", "confirmed"]
IS_CORRECTION = reviews.c.correction.in_(get_args(CorrectionKind))
READ_BATCH = 500
"""The embeddings that one query reads."""


@dataclass(frozen=True)
class Correction:
    kind: CorrectionKind
    anchor: Anchor
    encoder: str
    """The fingerprint of the only judge that can read the embedding."""
    digest: str
    """The SHA-256 of the embedding's bytes."""


@dataclass(frozen=True, eq=False)
class Corrections:
    """The corrections in force, with the lists through which each follows its concept."""

    version: int = 0
    """The policy version at which one was last made or undone."""
    stricter_version: int = 0
    """The policy version at which one last made the judge flag more pictures."""
    made: Sequence[Correction] = ()
    notices: Sequence[Notice] = ()
    lineage: Lineage = field(default_factory=Lineage)

    @cached_property
    def by_concept(self) -> Mapping[str, Sequence[Correction]]:
        """Each correction under the id that it was made for, and any to which that has moved."""
        alike = defaultdict[tuple[str, ...], list[Correction]](list)
        for each in self.made:  # Those made for one concept under the same lists move together.
            lists = (trail.start.notice.id for trail in self.lineage.trails.get(each.anchor, ()))
            alike[each.anchor.concept, *lists].append(each)
        found = defaultdict[str, list[Correction]](list)
        for (concept, *_), group in alike.items():
            for id in {concept, *self.lineage.places(group[0].anchor, self.notices)}:
                found[id] += group
        return dict(found)


def is_read(encoder: str, encoders: Collection[str]) -> bool:
    """Whether the workers' `encoders` include this one. Until one reports, they are taken to."""
    return not encoders or encoder in encoders


def read_corrections(tx: Connection) -> list[Correction]:
    query = select(*reviews.c["correction", "concept", "seen_at", "encoder", "embedding_digest"])
    return [
        Correction(kind, Anchor(concept, at), encoder, digest)
        for kind, concept, at, encoder, digest in tx.execute(query.where(IS_CORRECTION))
    ]


def read_embeddings(tx: Connection, digests: Iterable[str]) -> dict[str, bytes]:
    """The embeddings with these digests. One that has been deleted or altered is left out."""
    found, wanted = dict[str, bytes](), [*digests]
    query = select(reviews.c.embedding_digest, reviews.c.embedding)
    for start in range(0, len(wanted), READ_BATCH):
        among = reviews.c.embedding_digest.in_(wanted[start : start + READ_BATCH])
        for digest, data in tx.execute(query.where(among)):
            if data and digest_of(data) == digest:
                found[digest] = data
    return found
