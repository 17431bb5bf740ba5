"""Recovery returns a restored database to the policy that it had, and says what it cannot."""

import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from dyme_adapters.canonical import digest_of
from dyme_service.errors import Refusal
from dyme_service.evidence.log_check import check_log
from dyme_service.policy.corrections import read_embeddings
from dyme_service.policy.recovery import plan_recovery, recover
from tests.judges import embedding
from tests.service.policy.test_reviews import record
from tests.service.policy.test_watermark import back_up
from tests.service.records import (
    KING,
    OFFICER,
    SIMBA,
    clock,
    components_at,
    invoked,
    sleep_until,
    upload,
)


@pytest.fixture
def restore(tmp_path):
    """`restore(url, *texts)` opens a backup, and recovers it with those lists' files."""
    opened = []

    def recovered(url, *texts):
        opened.append(restored := components_at(url, tmp_path / "store"))
        files = [tmp_path / f"{number}.found" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        planned = plan_recovery(restored.policies, restored.policies.watermark.conflict(), files)
        recover(restored.policies, planned, OFFICER)
        return restored, planned

    yield recovered
    for components in opened:
        components.database.close()


@pytest.fixture
def embedded(tmp_path):
    return components_at(f"sqlite:///{tmp_path}/dyme.db", tmp_path / "store")


def change_at_random(components, chance, texts):
    notices, licences = components.notices.newest(), components.licences.all()
    name = f"Zork{len(texts)}ian"
    texts.append(name)
    later = chance.choice([None, None, clock(components, 3600)])
    with suppress(Refusal):
        match chance.choice(["upload", "amend", "amend", "withdraw", "alias", "grant", "revoke"]):
            case "upload":
                action = chance.choice(["erase", "refuse"])
                upload(components, name, reference=name, effective_at=later, action=action)
            case "amend" if lists := [n for n in notices[:-1] if n.kind == "list"]:
                upload(components, name, replaces=chance.choice(lists).id, effective_at=later)
            case "withdraw" if notices[:-1]:
                components.notices.withdraw(chance.choice(notices[:-1]).id, OFFICER)
            case "alias":
                components.reviews.add_alias(record(components, name).id, OFFICER, f"Kim{name}")
            case "revoke" if licences:
                components.licences.revoke(chance.choice(licences).id, OFFICER)
            case _:
                components.licences.grant(name, SIMBA, OFFICER, ends_at=later)


def facts(components):
    notices = [replace(n, hierarchy=n.hierarchy.to_records()) for n in components.notices.newest()]
    policy = components.policies.current()
    return notices, components.licences.all(), policy.hierarchy.to_records(), policy.licences


def check_history(components, restore, seed):
    chance, texts = random.Random(seed), []
    upload(components)
    for _ in range(8):
        change_at_random(components, chance, texts)
    backup, before = back_up(components), len(texts)
    for _ in range(14):
        change_at_random(components, chance, texts)
    expected = facts(components)
    uploaded = {components.notices.original(notice).decode() for notice in expected[0]}
    restored, planned = restore(backup, *uploaded.intersection(texts[before:]))
    assert facts(restored) == expected and not planned.abandoned
    log = check_log(restored.database)
    assert log.verdict.intact and not log.discrepancies


@pytest.mark.parametrize("seed", range(1, 5))
def test_given_its_files_any_history_comes_back_with_its_ids_and_dates(embedded, restore, seed):
    check_history(embedded, restore, seed)


def test_a_history_comes_back_on_postgresql(postgres_url, restore, tmp_path):
    check_history(components_at(postgres_url, tmp_path / "store"), restore, 0)


def test_a_notice_stays_in_force_if_the_amendment_that_ended_it_is_lost(embedded, restore):
    first = upload(embedded, "Simba")
    backup = back_up(embedded)
    second = upload(embedded, "Simba\nTimon", replaces=first.id)
    upload(embedded, "Elsa", replaces=second.id, effective_at=clock(embedded, 3600))
    restored, planned = restore(backup, "Elsa")
    assert [row["id"] for row in planned.outdated + planned.abandoned] == [first.id, second.id]
    assert invoked(restored, "Simba and Timon") == ["Simba"]
    assert restored.notices.newest()[0].replaces == first.id


def test_a_date_in_the_backup_does_nothing_if_its_notice_was_withdrawn_in_time(embedded, restore):
    first = upload(embedded, "Simba")
    later = upload(embedded, "Elsa", replaces=first.id, effective_at=clock(embedded, 1))
    backup = back_up(embedded)
    embedded.notices.withdraw(later.id, OFFICER)
    sleep_until(embedded, later.effective_at)
    expected = facts(embedded)
    assert facts(restore(backup)[0]) == expected


def test_a_new_database_gets_the_live_notices_and_aliases_of_the_lost_one(
    embedded, restore, tmp_path
):
    notice = upload(embedded)
    embedded.reviews.add_alias(record(embedded).id, OFFICER)
    text = embedded.notices.original(notice).decode()
    new, _ = restore(f"sqlite:///{tmp_path}/new.db", text)
    assert invoked(new, "Kimbazu") == ["Simba"]
    assert new.notices.get(notice.id).received_at == notice.received_at


def test_the_first_releases_watermark_gives_a_lists_date(embedded, restore, tmp_path):
    backup = back_up(embedded)
    notice = upload(embedded, "Elsa", claimant="Arendelle")
    (file,) = (tmp_path / "store" / "policy").iterdir()
    mark = json.loads(file.read_text())
    file.write_text(json.dumps({key: mark[key] for key in ("format", "version", "lists")}))
    (back,) = restore(backup, "Elsa")[0].notices.newest()
    kept = ("received_at", "effective_at", "claimant", "filename", "status")
    assert [getattr(back, name) for name in kept] == [getattr(notice, name) for name in kept]


def test_a_licence_holds_though_the_ended_list_that_it_was_granted_under_is_lost(embedded, restore):
    upload(embedded, "Elsa")
    backup = back_up(embedded)
    first = upload(embedded, "Simba")
    embedded.licences.grant("acme", "Simba", OFFICER)
    upload(embedded, "Simba\nNala", replaces=first.id)
    restored, _ = restore(backup, "Simba\nNala")
    assert invoked(restored, "Simba and Nala", "acme") == ["Nala"]


def corrections(components):
    made = components.policies.current().corrections.made
    with components.database.read() as tx:
        return {*made}, read_embeddings(tx, [each.digest for each in made])


def test_corrections_come_back_as_they_were_last_made_or_undone(components, restore):
    reviews = components.reviews
    upload(components)
    kept, undone, reversed_, later = (record(components, "x" * n).id for n in range(1, 5))
    for review in (kept, undone, reversed_):
        reviews.correct(review, "not_this", OFFICER)
    backup = back_up(components)
    for review in (undone, reversed_):
        reviews.undo(review, OFFICER)
    for review in (reversed_, later, record(components, "newer than the backup").id):
        reviews.correct(review, "confirmed", OFFICER)
    expected = corrections(components)
    assert len(expected[1]) == 4

    restored, _ = restore(backup)
    assert corrections(restored) == expected
    assert [review.id for review in restored.reviews.newest()] == [undone]
    assert check_log(restored.database).problem is None


def test_a_new_database_gets_the_corrections_that_the_store_has_intact(embedded, restore, tmp_path):
    upload(embedded, KING)
    for prompt in ("kept", "damaged"):
        embedded.reviews.correct(record(embedded, prompt).id, "not_this", OFFICER)
    damaged = digest_of(embedding(len("damaged")).to_bytes())
    next(tmp_path.glob(f"store/corrections/*/{damaged}.npz")).write_text("")
    restored, planned = restore(f"sqlite:///{tmp_path}/new.db", KING)
    assert [row["embedding_digest"] for row in planned.lost_corrections] == [damaged]
    assert len(restored.policies.current().corrections.by_concept[SIMBA]) == 1
