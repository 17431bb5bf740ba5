"""Reading what each release did for each concept, from the database alone."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache

from sqlalchemy import bindparam, select, update

from dyme_adapters.errors import NotStored
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Corrupt
from dyme_service.db.database import Database
from dyme_service.db.release_tables import publications, release_history
from dyme_service.releases.history import Publication, served_for

MOST_NAMED = 5000
"""The most concepts that a query names. For more, it reads every row."""


def read_publications(
    database: Database, fingerprint: str, concepts: Collection[str], load: Callable[[str], Release]
) -> dict[str, list[Publication]]:
    """By concept, oldest first. `load` reads a release, once, for the rows that 0.1.0 wrote."""
    columns = "concept", "policy_version", "outcome", "digest", "recipe", "name", "compositions"
    query = select(*publications.c[columns]).filter_by(fingerprint=fingerprint)
    if len(concepts) <= MOST_NAMED:
        query = query.where(publications.c.concept.in_([*concepts]))
    versions = select(*release_history.c["policy_version", "at"]).filter_by(fingerprint=fingerprint)
    with database.read() as tx:
        rows = tx.execute(query.order_by("concept", "policy_version")).all()
        times: dict[int, datetime] = dict(tx.execute(versions).all())
    found, split = defaultdict(list), cache(lambda text: tuple(text.split()))
    for concept, version, outcome, digest, recipe, name, under in rows:
        if name is None:
            for bare in {row.policy_version for row in rows if row.name is None}:
                _complete(database, bare, load)
            return read_publications(database, fingerprint, concepts, load)
        at = times[version]
        found[concept].append(Publication(version, outcome, digest, recipe, at, name, split(under)))
    return dict(found)


def _complete(database: Database, version: int, load: Callable[[str], Release]) -> None:
    """Copy from a release what its adapters could be served for."""
    made = select(release_history.c.release_id).filter_by(policy_version=version)
    changed = select(*publications.c["fingerprint", "concept"]).filter_by(policy_version=version)
    with database.read() as tx:
        release_id, keys = tx.scalar(made), tx.execute(changed).all()
    entries: Mapping[str, Entry] = {}
    with suppress(NotStored, Corrupt):
        entries = load(release_id).entries if release_id else {}
    key = {"fingerprint": bindparam("model"), "concept": bindparam("id"), "policy_version": version}
    rows = [{"model": model, "id": id, **served_for(entries.get(id))} for model, id in keys]
    with database.write() as tx:
        tx.execute(update(publications).filter_by(**key), rows)
