"""The hashes that the audit log keeps of a notice's stored listing and reference pictures."""

from collections.abc import Iterable

from sqlalchemy import Connection, exists, select

from dyme.concepts.lists.references import ReferencePicture
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_service.audit import log
from dyme_service.auth.actor import SYSTEM
from dyme_service.db.database import Database, lock
from dyme_service.db.tables import audit, notice_files, notices
from dyme_service.policy.notices.pictures import pictures_of

UPGRADED = "notice.upgraded"
"""The action of the entry that seals a notice which dyme 0.1.0 or 0.2.0 stored."""
_ENTRY = exists().where(audit.c.subject == notices.c.id)
_UNSEALED = select(notices.c.id).where(
    _ENTRY, ~_ENTRY.where(audit.c.details.contains('"pictures_sha256": ', autoescape=True))
)


def seals(listing: str, pictures: Iterable[ReferencePicture]) -> dict[str, str]:
    """Hash a listing and its stored pictures, which are reduced and so differ from the files."""
    copies = sorted((each.name, each.digest, digest_of(each.png)) for each in pictures)
    return {
        "listing": digest_of(listing.encode()),
        "pictures_sha256": digest_of(canonical_json(copies).encode()),
    }


def stored_seals(tx: Connection, notice_id: str) -> dict[str, str]:
    listing = tx.scalar(select(notice_files.c.listing).filter_by(notice_id=notice_id))
    return seals(listing or "", pictures_of(tx, notice_id))


def seal_earlier_notices(database: Database) -> None:
    """Log the hashes that an earlier release did not, so that an edit shows from now on.

    A migration cannot do this: read-only commands migrate a copy, whose log must not grow.
    """
    with database.read() as tx:
        if not tx.scalar(_UNSEALED.limit(1)):
            return
    with database.write() as tx:
        lock(tx, "audit")
        for id in tx.scalars(_UNSEALED.order_by(notices.c.number)).all():
            log.append(tx, str(SYSTEM), UPGRADED, id, **stored_seals(tx, id))
