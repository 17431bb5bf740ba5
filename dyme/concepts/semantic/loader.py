"""Embeds a list's descriptions, and keeps trying while the embedder cannot be loaded."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dyme.concepts.concept import Concept
from dyme.concepts.semantic.embedder import Embedder, EmbedderUnavailable

if TYPE_CHECKING:
    from dyme.concepts.semantic.descriptions import Descriptions

FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0
"""The first and longest waits, in seconds, between attempts to load the embedder. Each doubles."""

log = logging.getLogger(__name__)


class DescriptionLoader:
    """Holds the embedded descriptions of some concepts, or the error that prevents embedding them.

    The constructor waits only for an embedder that has never failed. Retries run in a thread.
    """

    def __init__(self, concepts: Sequence[Concept], embedder: Embedder | None) -> None:
        self._concepts = concepts
        self.descriptions: Descriptions | None = None
        self.error: str | None = None
        if not concepts:
            return
        if embedder is None:
            self.error = "there is no embedder, since --embedder is none."
        else:
            self.error = embedder.error
            if not self.error and self._load(embedder):
                return
            arguments = (weakref.ref(self), embedder)
            threading.Thread(target=self._retry, args=arguments, daemon=True).start()
        log.warning("Names are matched, but descriptions are not: %s", self.error)

    def _load(self, embedder: Embedder) -> bool:
        from dyme.concepts.semantic.descriptions import Descriptions  # numpy is slow to import

        try:
            self.descriptions = Descriptions(self._concepts, embedder)
            self.error = None
        except EmbedderUnavailable as error:
            self.error = str(error)
        return not self.error

    @staticmethod
    def _retry(owner: weakref.ref[DescriptionLoader], embedder: Embedder) -> None:
        """Retry with backoff until the embedder loads, or the loader is garbage-collected."""
        wait = FIRST_WAIT
        while True:
            time.sleep(wait)
            if (loader := owner()) is None:
                return
            if loader._load(embedder):
                log.info("The embedder is loaded, and descriptions are matched.")
                return
            wait, loader = min(2 * wait, LONGEST_WAIT), None
