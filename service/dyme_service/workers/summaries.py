"""Renews the summaries of the kept embeddings when the judge's backgrounds change.

A search must work out each stale summary again, so without this every later one would be slower.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dyme.detection.embedding import Embedding, layout_of
from dyme_adapters.errors import StoreError
from dyme_service.receipts.embeddings import pictures_made, rewrite_embeddings
from dyme_service.receipts.searches import Searches

if TYPE_CHECKING:
    from dyme.detection.detector import Detector


@dataclass
class Summaries:
    """Passes once over the pictures for each `Space`. It is leased and resumed as a search is."""

    searches: Searches
    judge: "Detector"
    _finished: str = ""

    def renew_summaries(self) -> bool:
        """Renew one batch. True if there may be more."""
        if not self.judge.backgrounds or (space := self.judge.space.fingerprint) == self._finished:
            return False
        database, encoder = self.searches.database, self.judge.encoder.fingerprint
        id = self.searches.start_pass(f"summaries/{encoder}/", space)
        if not (lease := self.searches.take(id)):
            self._finished = space if self.searches.find(id, database.clock()).finished_at else ""
            return False
        search, stale = lease.search, {}
        rows = pictures_made(database, search.after, search.until)
        for row in (each for each in rows if each.encoder == encoder and each.data):
            with suppress(StoreError):  # A search counts it as damaged.
                if layout_of(row.data).space != space:
                    stale[row.id] = Embedding.from_raw(row.data)
        renewed = self.judge.summarised([*stale.values()])
        rewrite_embeddings(database, dict(zip(stale, renewed, strict=True)))
        after = (rows[-1].created_at, rows[-1].id) if rows else search.after
        self.searches.advance(lease, replace(search, after=after), (), done=not rows)
        return True
