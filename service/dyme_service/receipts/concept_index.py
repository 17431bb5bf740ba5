"""The index that finds the receipts of images and checks by a concept's id, name or alias."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from dyme.concepts.concept import slug, upwards
from dyme_service.db.schema import storable
from dyme_service.db.tables import notices, receipt_concepts
from dyme_service.policy.notices.lineage import Anchor, Lineage
from dyme_service.policy.notices.notice import Notice, load


def index_rows(receipt_id: str, created_at: datetime, ids: Iterable[str]) -> list[dict[str, Any]]:
    """Give a receipt's rows: one for each of its concepts, and each brand and series above one."""
    same = {"receipt_id": receipt_id, "created_at": created_at}
    nodes = {node for id in ids for node in upwards(id)}
    return [{"concept": id, "slug": id.rpartition("/")[2], **same} for id in nodes]


def naming(concept: str, aliased: Iterable[str]) -> ColumnElement[bool]:
    """Match the index rows that have `concept` as their id or name, or one of the `aliased` ids."""
    index, concept = receipt_concepts.c, storable(concept.strip())
    ids = {concept, *aliased}
    slugs = {slug(concept), *(id.rpartition("/")[2] for id in ids)}
    return index.slug.in_(slugs) & (index.concept.in_(ids) | (index.slug == slug(concept)))


class AliasHistory:
    """Every alias that any notice has ever given. A notice never changes, so each is read once."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._added: list[Notice] = []
        self._lineage = Lineage()
        self._reading = threading.Lock()

    def find(self, tx: Connection, alias: str) -> set[str]:
        """Give the ids of the concepts that have, or once had, this alias."""
        with self._reading:
            for id in tx.scalars(select(notices.c.id).order_by(notices.c.number)).all():
                if id not in self._read:
                    self._add(tx, *load(tx, select(notices).filter_by(id=id)))
            return set(self._ids.get(slug(alias.strip()), ()))

    def _add(self, tx: Connection, notice: Notice) -> None:
        for id, concept in notice.hierarchy.items():
            self._note(concept.aliases, {id})
        if notice.kind == "alias":
            self._added.append(notice)
        elif notice.replaces:  # An added alias follows its concept to a new id.
            anchors = {Anchor.of_alias(each): each for each in self._added}
            self._lineage = self._lineage.read(tx, anchors, [notice])
            for anchor, added in anchors.items():
                moved = self._lineage.places(anchor, [notice])
                self._note(added.hierarchy.leaves[0].aliases, moved)
        self._read.add(notice.id)

    def _note(self, aliases: Iterable[str], ids: Iterable[str]) -> None:
        for alias in aliases:
            self._ids[slug(alias)].update(ids)
