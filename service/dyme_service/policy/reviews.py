"""The guard's hits, for an officer to dismiss or to turn into an alias."""

import io
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from PIL.Image import Image
from sqlalchemy import Connection, delete, insert, select, update

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_service.audit import log as audit
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.db.tables import reviews
from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.fields import label
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.recording import ParsedNotice, enter
from dyme_service.policy.policies import Policies
from dyme_service.policy.risk import suggest_alias

GuardOutcome = Literal["retried", "refused", "observed"]
ReviewStatus = Literal["open", "dismissed", "aliased"]
PICTURE_SIDE = 512
MAX_OPEN = 10_000


@dataclass(frozen=True)
class Review:
    id: str
    status: ReviewStatus
    concept: str
    name: str
    prompt: str
    tenant: str
    job_id: str
    score: float
    outcome: GuardOutcome
    times: int
    """How often this prompt has shown this concept. The other facts are of the latest time."""
    seen_at: datetime
    alias: str | None
    """While it is open, a suggestion. Afterwards, the alias that was added, if any."""
    notice_id: str | None
    """The notice that holds that alias. Withdrawing it takes the alias back."""


_REVIEWS = select(*(column for column in reviews.c if column is not reviews.c.picture))


class Reviews:
    def __init__(self, policies: Policies) -> None:
        self._policies, self._database = policies, policies.database

    def record(
        self,
        *,
        prompt: str,
        tenant: str,
        job_id: str,
        hits: Mapping[str, float],
        outcome: GuardOutcome,
        image: Image,
    ) -> None:
        listed, alias = self._policies.current().hierarchy, suggest_alias(prompt)
        seen: dict[str, Any] = {"job_id": job_id, "outcome": outcome, "picture": _jpeg(image)}
        with self._database.write() as tx:
            seen["seen_at"] = now(tx)
            for concept in sorted(hits.keys() & listed.keys()):
                same = {"status": "open", "concept": concept, "prompt": prompt, "tenant": tenant}
                latest = {**seen, "score": float(hits[concept])}
                again = update(reviews).filter_by(**same).values(times=reviews.c.times + 1)
                if not tx.execute(again.values(latest)).rowcount:
                    new = {"id": f"rev_{secrets.token_hex(8)}", "name": listed[concept].name}
                    tx.execute(
                        insert(reviews).values(times=1, alias=alias, **new, **same, **latest)
                    )
            _trim(tx)

    def newest(
        self, status: ReviewStatus | None = "open", limit: int = 100, offset: int = 0
    ) -> list[Review]:
        query = _REVIEWS.order_by(reviews.c.seen_at.desc(), reviews.c.id)
        if status:
            query = query.where(reviews.c.status == status)
        with self._database.read() as tx:
            return [Review(*row) for row in tx.execute(query.limit(limit).offset(offset))]

    def get(self, review_id: str) -> Review:
        with self._database.read() as tx:
            row = tx.execute(_REVIEWS.where(reviews.c.id == review_id)).first()
        if row is None:
            raise NotFound("No review has that id. The list of reviews shows their ids.")
        return Review(*row)

    def picture(self, review_id: str) -> bytes:
        """A JPEG. It may show a protected concept, so it is kept only while the review is open."""
        with self._database.read() as tx:
            picture = tx.scalar(select(reviews.c.picture).filter_by(id=review_id))
        if picture is None:
            raise NotFound("No open review has that id. A picture goes when its review closes.")
        return bytes(picture)

    def dismiss(self, review_id: str, by: Actor) -> Review:
        review = self.get(review_id)
        with self._database.write() as tx:
            _close(tx, review, status="dismissed", alias=None)
            audit.append(tx, str(by), "review.dismissed", review.id, concept=review.concept)
        return self.get(review_id)

    def add_alias(self, review_id: str, by: Actor, alias: str | None = None) -> Review:
        """Make `alias`, or the suggestion, a name of the concept that the guard saw."""
        review = self.get(review_id)
        alias = label("alias", (review.alias or "") if alias is None else alias)
        if not any(character.isalnum() for character in alias):
            raise Invalid("alias", "alias must hold the words of the prompt that name the concept.")
        concept = self._policies.current().hierarchy.get(review.concept)
        if concept is None:
            raise Conflict(f'"{review.name}" is no longer listed. Dismiss this review.')
        named = Hierarchy([Concept(concept.path, aliases=(alias,))])
        file = json.dumps({"concepts": [{"path": concept.path, "aliases": [alias]}]}).encode()
        submission = Submission(file, "alias.json", reference=review.id, kind="alias")
        with self._policies.change(by) as change:
            notice_id = enter(change, ParsedNotice(submission, named))
            _close(change.tx, review, status="aliased", alias=alias, notice_id=notice_id)
            change.record("hierarchy", "review.aliased", review.id, concept=concept.id, alias=alias)
        return self.get(review_id)


def _jpeg(image: Image) -> bytes:
    small, file = image.convert("RGB"), io.BytesIO()
    small.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    small.save(file, "JPEG", quality=90)
    return file.getvalue()


def _close(tx: Connection, review: Review, **values: Any) -> None:
    still_open = update(reviews).filter_by(id=review.id, status="open")
    if not tx.execute(still_open.values(picture=None, **values)).rowcount:
        raise Conflict("This review is already closed.")


def _trim(tx: Connection) -> None:
    """A list that nobody reads must not fill the database with pictures."""
    oldest = select(reviews.c.id).filter_by(status="open").order_by(reviews.c.seen_at.desc())
    tx.execute(delete(reviews).where(reviews.c.id.in_(oldest.offset(MAX_OPEN))))
