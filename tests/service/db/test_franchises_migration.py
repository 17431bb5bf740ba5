"""A notice that an earlier release stored learns which of its names are series with no members."""

from datetime import UTC, datetime

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_service.policy.notices.notice import listing
from tests.service.db.earlier import start_as

FILE = "brand,series,character,pictures\nNintendo,Pokémon,,a.png\nNintendo,,Kirby,\n".encode()
LISTING = listing(Hierarchy(Concept(("Nintendo", name)) for name in ("Pokémon", "Kirby")), ())
THEN = datetime(2020, 1, 1, tzinfo=UTC)
NOTICE = {"kind": "list", "status": "in_force", "policy_version": 1, "filename": "list.csv"}
NOTICE |= dict.fromkeys(["digest", "reference", "claimant", "received_by"], "")
NOTICE |= {"received_at": THEN, "effective_at": THEN, "action": "erase"}


def test_an_earlier_notices_title_is_sought_as_a_title(database_url, open_process):
    rows = []
    for id, file in (("readable", FILE), ("unreadable", b"%PDF")):
        files = {"notice_id": id, "listing": LISTING, "original": file}
        rows += [("notices", NOTICE | {"id": id}), ("notice_files", files)]
    start_as("0.2.0", database_url, rows)
    readable, unreadable = map(open_process().notices.get, ("readable", "unreadable"))
    assert [leaf.whole for leaf in readable.hierarchy.leaves] == [True, False]
    assert 'no characters are listed under "Pokémon"' in readable.warnings[0]
    assert [leaf.whole for leaf in unreadable.hierarchy.leaves] == [False, False]
