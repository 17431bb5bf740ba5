"""An audit entry, and the chain of hashes that shows whether a log has been altered."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dyme_adapters.canonical import digest_of

EXPORT_FORMAT = 1
GENESIS = "0" * 64


@dataclass(frozen=True)
class AuditEntry:
    number: int
    at: str
    actor: str
    action: str
    subject: str
    details: dict[str, Any]
    previous: str
    """The hash of the previous audit entry, which links this one into the chain."""
    hash: str = ""

    def digest(self) -> str:
        hashed = {name: value for name, value in vars(self).items() if name != "hash"}
        return digest_of(json.dumps(hashed, sort_keys=True, separators=(",", ":")).encode())


@dataclass(frozen=True)
class Verdict:
    intact: bool
    entries: int
    """The number of audit entries that verified before the first problem, if any."""
    head: str
    """The hash of the last audit entry that verified."""
    problem: str | None = None


def verify(entries: Iterable[AuditEntry], heads: Iterable[str] = ()) -> Verdict:
    """Verify an audit log from its first entry, and that it contains each hash in `heads`."""
    count, last = 0, GENESIS
    unseen = set(heads) - {GENESIS}
    for entry in entries:
        if problem := _fault(entry, count + 1, last):
            return Verdict(False, count, last, problem)
        count, last = entry.number, entry.hash
        unseen.discard(last)
    if unseen:
        problem = (
            f"The log ends at entry {count} without reaching the head {min(unseen)}: "
            "either that was never its head, or its tail was cut or rewritten."
        )
        return Verdict(False, count, last, problem)
    return Verdict(True, count, last)


def _fault(entry: AuditEntry, number: int, previous: str) -> str | None:
    if entry.number != number:
        return f"Entry {number} was removed or moved: entry {entry.number} stands in its place."
    if entry.hash != entry.digest():
        return f"Entry {number} was edited or moved: it does not match its hash."
    if entry.previous != previous:
        return f"Entry {number} does not follow from the entry before: one of them was replaced."
    return None
