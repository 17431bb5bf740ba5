"""Brings a database that is behind the store back to the policy that the watermark records."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Table, insert, update

from dyme.concepts.hierarchy import Hierarchy
from dyme_service.auth.actor import Actor
from dyme_service.db.tables import licences, notices, reviews
from dyme_service.policy.given_lists import GivenLists
from dyme_service.policy.notices.notice import LIVE, Submission
from dyme_service.policy.notices.recording import ParsedNotice, enter, keep_files, twin_of
from dyme_service.policy.policies import Change, Policies
from dyme_service.policy.reviews.decisions import NO_PICTURE, undo
from dyme_service.policy.watermark import RestoreConflict
from dyme_service.policy.watermark_file import Columns, Watermark

STATE = ("status", "ended_at", "replaced_by", "ends_at")
"""The columns of a notice or a licence that change after it is made."""


@dataclass
class Recovery:
    """The changes that `dyme recover --accept` would make, as rows from the watermark."""

    conflict: RestoreConflict
    notices: list[tuple[Columns, ParsedNotice]] = field(default_factory=list)
    """The lost notices that can be put back."""
    unconfirmed: list[Columns] = field(default_factory=list)
    """The notices among those whose reference pictures the watermark has no hashes of."""
    abandoned: list[Columns] = field(default_factory=list)
    """The lost lists whose files were not given, live or ended."""
    changed: list[Columns] = field(default_factory=list)
    """The notices that have since taken effect or ended."""
    outdated: list[Columns] = field(default_factory=list)
    """The notices that stay in force, because the amendment that ended them is abandoned."""
    licences: list[Columns] = field(default_factory=list)
    """The licences that have since been granted or have ended."""
    new: list[ParsedNotice] = field(default_factory=list)
    """The given files that the watermark does not know."""
    corrections: list[tuple[Columns, bytes]] = field(default_factory=list)
    """The corrections that have since been made, each with its embedding."""
    lost_corrections: list[Columns] = field(default_factory=list)
    """The corrections that have since been made, and whose embeddings the store has lost."""
    undone: list[Columns] = field(default_factory=list)
    """The corrections that have since been undone, if only to be made in another way."""


def plan_recovery(policies: Policies, conflict: RestoreConflict, files: Sequence[Path]) -> Recovery:
    """Compare the database with the watermark, and read the lost lists' files. Nothing changes."""
    with policies.database.read() as tx:
        held = Watermark.read(tx)
    marked, recovery = _marked(conflict), Recovery(conflict)
    given = GivenLists(policies, files)
    present = {row["id"]: row for row in held.notices + held.licences}
    for row in (row for row in marked.notices if row["id"] not in present):
        if alias := marked.aliases.get(row["id"]):
            listed = Hierarchy.from_records(json.loads(alias)["concepts"])
            recovery.notices.append((row, ParsedNotice(Submission(alias.encode(), ""), listed)))
        elif parsed := given.lost(row, marked.pictures.get(row["id"])):
            recovery.notices.append((row, parsed))
            if parsed.submission.pictures and row["id"] not in marked.pictures:
                recovery.unconfirmed.append(row)
        else:
            recovery.abandoned.append(row)

    by_id = {row["id"]: row for row in marked.notices}
    absent = {row["id"]: row for row in recovery.abandoned}
    for row in marked.notices:
        while row.get("replaces") in absent:  # It amends what that one amended.
            row["replaces"] = absent[row["replaces"]].get("replaces")
        if row["id"] in present and _state(row) != _state(present[row["id"]]):
            *_, last = _amendments(row, by_id)
            uncovered = last["id"] in absent and last["status"] in LIVE
            (recovery.outdated if uncovered else recovery.changed).append(row)
    recovery.licences = [
        r for r in marked.licences if _state(r) != _state(present.get(r["id"], {}))
    ]
    known = {row["digest"] for row in marked.notices}
    recovery.new = given.other_than(known)
    _plan_corrections(recovery, policies, marked, held)
    return recovery


def _plan_corrections(
    recovery: Recovery, policies: Policies, marked: Watermark, held: Watermark
) -> None:
    def differing(rows: Watermark, others: Watermark) -> list[Columns]:
        by_id = {row["id"]: row for row in others.corrections}
        return [row for row in rows.corrections if row != by_id.get(row["id"])]

    made = differing(marked, held)
    embeddings = policies.watermark.embeddings({row["embedding_digest"] for row in made})
    for row in made:
        if embedding := embeddings.get(row["embedding_digest"]):
            recovery.corrections.append((row, embedding))
        else:
            recovery.lost_corrections.append(row)
    if marked.whole:
        recovery.undone = differing(held, marked)


def recover(policies: Policies, recovery: Recovery, by: Actor) -> int:
    """Carry out a recovery as one version, so that nothing is served between. Returns it."""
    conflict = recovery.conflict
    with policies.change(by, despite=conflict) as change:
        for row, parsed in recovery.notices:
            _put_back(change, notices, row, **parsed.seals)
            keep_files(change.tx, row["id"], parsed)
        for table, rows in ((notices, recovery.changed), (licences, recovery.licences)):
            for row in rows:
                _put_back(change, table, row)
        for row in recovery.undone:
            undo(change, row["id"])
        for row, embedding in recovery.corrections:
            _put_back_correction(change, row, embedding)
        for parsed in recovery.new:
            if not twin_of(change, parsed):
                enter(change, parsed)
        facts = ("digest", "filename", "reference", "claimant", "effective_at", "status")
        change.record(
            "hierarchy",
            "policy.recovered",
            "policy",
            database_version=conflict.database_version,
            store_version=conflict.store_version,
            abandoned=[{name: row[name] for name in facts} for row in recovery.abandoned],
        )
    return change.version


def _marked(conflict: RestoreConflict) -> Watermark:
    """Give the rows to restore: all of this database's watermark, or else the lost live notices."""
    marks = conflict.marks
    if conflict.restored and marks[0].whole:
        return marks[0]
    lost = sorted(conflict.missing, key=len)  # Of two rows for one list, the fuller one wins.
    live = {(r["digest"], r["reference"], r["claimant"]): r | {"replaces": None} for r in lost}
    return Watermark(
        conflict.store_version,
        [*live.values()],
        aliases={id: file for mark in marks for id, file in mark.aliases.items()},
        pictures={id: named for mark in marks for id, named in mark.pictures.items()},
        corrections=[*{row["id"]: row for mark in marks for row in mark.corrections}.values()],
        whole=False,
    )


def _state(row: Columns) -> Columns:
    return {name: row[name] for name in STATE if name in row}


def _amendments(row: Columns | None, by_id: dict[str, Columns]) -> Iterator[Columns]:
    """A notice, and each that replaced the one before."""
    while row:
        yield row
        row = by_id.get(row["replaced_by"])


def _put_back(change: Change, table: Table, row: Columns, **seals: str) -> None:
    """Write a row with its own dates, under an audit entry that has today's."""
    row = {name: value for name, value in row.items() if name != "number"}
    if not change.tx.execute(update(table).filter_by(id=row["id"]).values(_state(row))).rowcount:
        change.tx.execute(insert(table).values(row))
    details = {name: value for name, value in row.items() if name not in ("id", "policy_version")}
    kind = table.name.removesuffix("s")
    change.record("hierarchy", f"{kind}.recovered", row["id"], **details, **seals)


def _put_back_correction(change: Change, row: Columns, embedding: bytes) -> None:
    """Close a review as it was closed before. One that is newer than the backup has no prompt."""
    values = row | NO_PICTURE | {"embedding": embedding, "alias": None}
    if not change.tx.execute(update(reviews).filter_by(id=row["id"]).values(values)).rowcount:
        change.tx.execute(insert(reviews).values(values | {"prompt": ""}))
    details = {name: value for name, value in row.items() if name != "id"}
    change.record("stricter", "review.recovered", row["id"], **details)
