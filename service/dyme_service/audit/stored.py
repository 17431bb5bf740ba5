"""Verifies the audit log where it is stored, without changing the database that holds it."""

from collections.abc import Iterable

from dyme_service.audit.chain import Verdict
from dyme_service.audit.log import AuditLog
from dyme_service.db.read_only import read_only_database
from dyme_service.db.sqlite_file import check_integrity


def verify_stored(url: str, heads: Iterable[str] = ()) -> Verdict:
    """The chain's verdict. Raises if the file is damaged: a chain in it would prove nothing."""
    with read_only_database(url) as database:
        if database.file:
            check_integrity(database.file)
        return AuditLog(database).verify(heads)
