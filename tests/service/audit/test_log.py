import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from dyme_service.audit import chain
from dyme_service.audit import log as audit
from dyme_service.audit.export import export, read_export
from tests.service.console.visitor import catch
from tests.service.records import OFFICER, upload

TAMPERING = {
    "Entry 2 was edited": ["UPDATE audit SET actor = 'someone else' WHERE number = 2"],
    "Entry 3 was edited": ["UPDATE audit SET details = 'not json' WHERE number = 3"],
    "Entry 2 was removed": ["DELETE FROM audit WHERE number = 2"],
    "Entry 1 was edited or moved": [
        "UPDATE audit SET number = -number WHERE number < 3",
        "UPDATE audit SET number = 3 + number WHERE number < 0",
    ],
}


@pytest.fixture
def logged(components):
    for name in ("Simba", "Timon", "Pumbaa", "Mufasa"):
        upload(components, name)
    return components


def tamper(components, *statements):
    with components.database.write() as tx:
        for statement in statements:
            tx.execute(text(statement))


@pytest.mark.parametrize("problem", TAMPERING)
def test_an_edited_removed_or_reordered_entry_is_found(logged, problem):
    assert logged.audit.verify().intact
    tamper(logged, *TAMPERING[problem])
    assert logged.audit.verify().problem.startswith(problem)


def test_a_cut_tail_is_found_against_an_exported_head_even_after_the_log_has_grown(logged):
    exported = read_export("".join(export(logged.audit)).encode(), "audit.jsonl")
    upload(logged, "Elsa")
    assert logged.audit.verify([exported.head]).intact
    tamper(logged, "DELETE FROM audit WHERE number > 3")
    upload(logged, "Olaf"), upload(logged, "Rafiki")
    assert logged.audit.verify().intact
    assert "tail was cut" in logged.audit.verify([exported.head]).problem


def test_an_edit_with_its_hash_made_good_breaks_the_next_link(logged):
    entries = list(logged.audit.through(4))
    forged = replace(entries[1], actor="someone else")
    entries[1] = replace(forged, hash=forged.digest())
    assert chain.verify(entries).problem.startswith("Entry 3 does not follow")


def test_writers_that_race_make_one_chain(components, open_process, monkeypatch):
    monkeypatch.setattr(audit, "ENTRIES_PER_READ", 5)
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda d: d.keys.create("auditor", OFFICER), [components, open_process()] * 6)
        )
    verdict = components.audit.verify()
    assert (verdict.intact, verdict.entries) == (True, 12)


def test_names_stay_text_in_both_exports(components):
    names = ["=SUM(A1)", "@cmd", "<script>", "'; --", 'a "b",\r\n=c', "é\u2028\ud800\0"]
    with components.database.write() as tx:
        for name in names:
            audit.append(tx, f"{name} (k)", "key.created", name, name=name)
    kept = [*names[:-1], "é\u2028\ufffd\ufffd"]
    exported = read_export("".join(export(components.audit)).encode(), "audit.jsonl")
    assert [entry.subject for entry in exported.entries] == kept
    assert chain.verify(exported.entries, [exported.head]).intact

    rows = list(csv.DictReader(export(components.audit, "csv")))
    assert [row["subject"] for row in rows] == ["'=SUM(A1)", "'@cmd", *kept[2:]]
    assert json.loads(rows[0]["details"]) == {"name": "=SUM(A1)"}
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_entries_name_their_customer_and_concept_and_are_found_by_those_words(components):
    upload(components, "name\nSimba\nÉlan Vital", claimant="The Mouse")
    for tenant, concept in [("acme", "Simba"), ("acme", "Élan Vital"), ("100%", "Simba")]:
        components.licences.revoke(components.licences.grant(tenant, concept, OFFICER).id, OFFICER)
    revoked = components.audit.newest(1)[0]
    assert (revoked.details["tenant"], revoked.details["name"]) == ("100%", "Simba")
    with components.database.write() as tx:  # As 0.1.0 wrote it.
        audit.append(tx, "someone", "licence.revoked", revoked.subject)
    catch(components, "simba", "a cub")
    review = components.reviews.add_alias(components.reviews.newest()[0].id, OFFICER, "Zimbolino")
    components.notices.withdraw(review.notice_id, OFFICER)

    def found(words):
        entries = components.audit.newest(search=words, titles={"notice.withdrawn": "Taken back"})
        return [components.audit.labels(entries)[entry.subject] for entry in entries]

    assert found("revoked ACME") == ["Élan Vital for acme", "Simba for acme"]
    assert found("élan granted") == ["Élan Vital for acme"]
    assert found("someone simba") == found("% granted") == ["Simba for 100%"]
    assert found("taken zimbolino") == ["“Zimbolino” for Simba"]
    assert found("mouse") == ["list.csv, from The Mouse"]
    assert found("\0") == []


def test_a_concept_finds_the_notices_that_listed_and_lifted_it(components):
    first = upload(components, "brand,name,aliases\nAcme,Élan Vital,Zimbo\nAcme,Nala,")
    second = upload(components, "Nala", replaces=first.id)
    components.notices.withdraw(second.id, OFFICER)
    upload(components, "Timon")
    history = [
        ("notice.replaced", first.id),
        ("notice.received", second.id),
        ("notice.received", first.id),
    ]
    for words in ("élan vital", "ZIMBO", "elan", "acme/elan-vital"):
        assert [(e.action, e.subject) for e in components.audit.newest(search=words)] == history
    assert components.audit.newest(search="nala")[0].action == "notice.withdrawn"
    assert not components.audit.newest(search="path")
    assert not components.audit.newest(search="(x \\ ]*")


@pytest.mark.parametrize("name", ["Dr. O’Zim", "Zim & Zam", "Ёжик"])
def test_a_notice_is_found_by_the_id_of_any_name_on_it(components, name):
    assert not components.audit.newest(search=name)
    notice, _ = upload(components, f"brand,name\n{name},Nala"), upload(components, "Timon")
    for words in (name, notice.hierarchy.leaves[0].parent):
        assert [entry.subject for entry in components.audit.newest(search=words)] == [notice.id]


def test_a_date_is_found_as_the_console_shows_it(components, monkeypatch):
    days = [(1, 2), (1, 12), (2, 2)]
    for month, day in days:
        at = datetime(2030, month, day, 9, 2, 5, tzinfo=UTC)
        monkeypatch.setattr(audit, "now", lambda tx, at=at: at)
        with components.database.write() as tx:
            audit.append(tx, "May", "key.created", f"{month}/{day}")

    def found(words):
        return [entry.subject for entry in components.audit.newest(search=words)]

    assert found("2 Jan 2030, 09:02:05 UTC") == found("may 2 january") == ["1/2"]
    assert found("Jan 2030") == ["1/12", "1/2"]
    assert found("2 Jan 2030, 09:03 UTC") == []


def test_words_that_look_like_a_date_still_find_a_name_or_a_reference(components):
    named, referred = (
        upload(components, "March 7th\nApril 16"),
        upload(components, reference="May 1999"),
    )
    for words, notice in [("april 16", named), ("May 1999", referred)]:
        assert [entry.subject for entry in components.audit.newest(search=words)] == [notice.id]
