"""Reviews: the output guard's detections, which an officer dismisses or turns into aliases."""

import io
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from PIL.Image import Image
from sqlalchemy import Connection, Select, case, delete, exists, insert, select, update

from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.guard import HitOutcome
from dyme_service.audit import log as audit
from dyme_service.audit.search import ALIAS_IN_CONTEXT
from dyme_service.auth.actor import Actor
from dyme_service.db.database import now
from dyme_service.db.tables import receipts, reviews
from dyme_service.errors import Conflict, NotFound
from dyme_service.fields import label
from dyme_service.policy.aliases import AliasPreview, ProposedAlias, suggest_alias
from dyme_service.policy.licences import Licences
from dyme_service.policy.notices.lineage import Anchor, Lineage
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.preview import RECENT_PROMPTS
from dyme_service.policy.notices.recording import ParsedNotice, alias_terms, enter
from dyme_service.policy.notices.service import PreviewOutdated
from dyme_service.policy.policies import Policies

ReviewStatus = Literal["open", "dismissed", "aliased"]
PICTURE_SIDE = 512
"""The longest side, in pixels, of the thumbnail that is stored with a review."""
MAX_OPEN_REVIEWS = 10_000
"""The open reviews that are kept, so that an unread queue cannot fill the database."""
_CLOSED = "This review is already closed."
_OUTDATED = (
    "Nothing was added: the words, where they count or their risks had changed since the preview. "
    "Check this new one."
)


@dataclass(frozen=True)
class Review:
    id: str
    status: ReviewStatus
    concept: str
    name: str
    prompt: str
    """The prompt that drew the concept. It is emptied after `--keep-prompt-seconds`."""
    tenant: str
    job_id: str
    score: float
    outcome: HitOutcome
    times: int
    """How often this prompt has drawn this concept. The other fields describe the last time."""
    seen_at: datetime
    alias: str | None
    """The suggested alias while the review is open, and afterwards any alias that was added."""
    notice_id: str | None
    """The id of the notice that stores the added alias. Withdrawing it removes the alias."""
    delivered: bool
    """Whether the job delivered images: the flagged one if `observed`, or else a redrawn one."""
    context: bool
    """Whether the added alias counts only beside a related name."""


_REVIEWS: Select[*tuple[Any, ...]] = select(
    *(column for column in reviews.c if column is not reviews.c.picture),
    exists().where(receipts.c.job_id == reviews.c.job_id),
    ALIAS_IN_CONTEXT,
)


class Reviews:
    """Records the output guard's detections of listed concepts, and officers' decisions."""

    def __init__(
        self, policies: Policies, licences: Licences, recent_prompts: Callable[[int], Sequence[str]]
    ) -> None:
        self._policies, self._database = policies, policies.database
        self._licences, self._recent_prompts = licences, recent_prompts

    def record(
        self,
        *,
        prompt: str,
        tenant: str,
        job_id: str,
        hits: Mapping[str, float],
        outcome: HitOutcome,
        image: Image,
        words: Mapping[str, str] = {},
    ) -> None:
        """Open a review for each concept in `hits`, or count a repeat of an open one.

        By concept id, `hits` has the detector's score, and `words` the prompt's words that drew it.
        """
        scope = self._policies.current().scope
        listed = scope.hierarchy
        suggested = {
            id: suggest_alias(prompt, words.get(id, ""), listed[id], scope)
            for id in sorted(hits.keys() & listed.keys())
        }
        seen: dict[str, Any] = {"job_id": job_id, "outcome": outcome, "picture": _jpeg(image)}
        with self._database.write() as tx:
            seen["seen_at"] = now(tx)
            for concept, alias in suggested.items():
                same = {"status": "open", "concept": concept, "prompt": prompt, "tenant": tenant}
                latest = {**seen, "score": float(hits[concept]), "alias": alias}
                again = update(reviews).filter_by(**same).values(times=reviews.c.times + 1)
                if not tx.execute(again.values(latest)).rowcount:
                    new = {"id": f"rev_{secrets.token_hex(8)}", "name": listed[concept].name}
                    tx.execute(insert(reviews).values(times=1, **new, **same, **latest))
            _trim(tx)

    def newest(
        self, status: ReviewStatus = "open", limit: int = 100, offset: int = 0
    ) -> list[Review]:
        query = _REVIEWS.where(reviews.c.status == status).order_by(
            reviews.c.seen_at.desc(), reviews.c.id
        )
        with self._database.read() as tx:
            return [Review(*row) for row in tx.execute(query.limit(limit).offset(offset))]

    def get(self, review_id: str) -> Review:
        with self._database.read() as tx:
            row = tx.execute(_REVIEWS.where(reviews.c.id == review_id)).first()
        if row is None:
            raise NotFound("No review has that id. The list of reviews shows their ids.")
        return Review(*row)

    def picture(self, review_id: str) -> bytes:
        """Return an open review's JPEG. It may show a listed concept, so closing deletes it."""
        with self._database.read() as tx:
            picture = tx.scalar(select(reviews.c.picture).filter_by(id=review_id))
        if picture is None:
            raise NotFound("No open review has that id. A picture goes when its review closes.")
        return bytes(picture)

    def expire_prompts(self, keep_seconds: float) -> None:
        """Blank the prompts and suggested aliases of reviews older than `keep_seconds`."""
        with self._database.write() as tx:
            old = reviews.c.seen_at < now(tx) - timedelta(seconds=keep_seconds)
            added = case((reviews.c.status == "aliased", reviews.c.alias))
            kept = update(reviews).where(old, reviews.c.prompt != "")
            tx.execute(kept.values(prompt="", alias=added))

    def dismiss(self, review_id: str, by: Actor) -> Review:
        review = self.get(review_id)
        with self._database.write() as tx:
            _close(tx, review, status="dismissed", alias=None)
            audit.append(
                tx, str(by), "review.dismissed", review.id, concept=review.concept, name=review.name
            )
        return self.get(review_id)

    def preview_alias(
        self, review_id: str, text: str | None, context: bool = False
    ) -> AliasPreview:
        """Say what adding `text` as an alias would match, without changing anything."""
        review = self.get(review_id)
        proposed = self._propose(review, text, context)
        return proposed.preview(review.prompt, self._recent_prompts(RECENT_PROMPTS), self._licences)

    def _propose(self, review: Review, text: str | None, context: bool) -> ProposedAlias:
        """Propose `text`, or else the suggested words, as an alias of the review's concept."""
        if review.status != "open":
            raise Conflict(_CLOSED)
        text = label("alias", (review.alias or "") if text is None else text)
        scope, anchor = self._policies.current().scope, Anchor(review.concept, review.seen_at)
        with self._database.read() as tx:
            moved = Lineage().read(tx, [anchor], scope.notices).places(anchor, scope.in_force)
        for id in (*sorted(moved), review.concept):
            if id in scope.hierarchy:
                return ProposedAlias(text, scope.hierarchy[id], scope, context)
        raise Conflict(f'"{review.name}" is no longer listed. Dismiss this review.')

    def add_alias(
        self,
        review_id: str,
        by: Actor,
        text: str | None = None,
        *,
        context: bool = False,
        accept_risks: bool = False,
        previewed: str | None = None,
    ) -> Review:
        """Add `text`, or the suggested words, as an alias of a review's concept, and close it.

        It is refused if `previewed` is given, and is not the digest that a preview would now have.
        """
        while True:  # The alias is vetted outside the lock, and again if a notice lands meanwhile.
            review = self.get(review_id)
            proposed = self._propose(review, text, context)
            if previewed not in (None, proposed.digest):
                raise PreviewOutdated(_OUTDATED)
            proposed.check(accept_risks=accept_risks)
            if self._store_alias(review, proposed, by):
                return self.get(review_id)

    def _store_alias(self, review: Review, proposed: ProposedAlias, by: Actor) -> bool:
        """Store an alias and close its review. Returns False if its vetting is out of date."""
        alias, concept = proposed.text, proposed.listing
        file = json.dumps({"concepts": [concept.record()]}).encode()
        submission = Submission(file, "alias.json", reference=review.id, kind="alias")
        with self._policies.change(by) as change:
            if change.hierarchy_version() != proposed.scope.version:
                return False
            notice_id = enter(change, ParsedNotice(submission, Hierarchy([concept])))
            _close(change.tx, review, status="aliased", alias=alias, notice_id=notice_id)
            change.record("hierarchy", "review.aliased", review.id, **alias_terms(concept))
        return True


def _jpeg(image: Image) -> bytes:
    small, file = image.convert("RGB"), io.BytesIO()
    small.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    small.save(file, "JPEG", quality=90)
    return file.getvalue()


def _close(tx: Connection, review: Review, **values: Any) -> None:
    still_open = update(reviews).filter_by(id=review.id, status="open")
    if not tx.execute(still_open.values(picture=None, **values)).rowcount:
        raise Conflict(_CLOSED)


def _trim(tx: Connection) -> None:
    """Delete the oldest open reviews beyond `MAX_OPEN_REVIEWS`."""
    oldest = select(reviews.c.id).filter_by(status="open").order_by(reviews.c.seen_at.desc())
    tx.execute(delete(reviews).where(reviews.c.id.in_(oldest.offset(MAX_OPEN_REVIEWS))))
