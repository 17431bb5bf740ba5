"""A new notice finds the pictures that were made before it, and says which it could not search."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest
import torch
from sqlalchemy import delete, func, select, update

from dyme.concepts.concept import Concept
from dyme.demo.catalogue import characters
from dyme.detection.examples import Examples
from dyme_adapters.release import Calibration
from dyme_service.db.search_tables import embeddings, matches, searches
from dyme_service.db.tables import receipts, reference_pictures
from dyme_service.receipts.embeddings import write_embeddings
from dyme_service.receipts.repository import write_receipts
from dyme_service.receipts.searches import Match
from tests.references import saved, sprite
from tests.scenes import ELEPHANT, LION, innocent, scene
from tests.service import records
from tests.service.calls import generate, key_for, refusal, upload
from tests.service.console.visitor import Page, Visitor
from tests.service.programs import wait_for

FULL = {"steps": 6, "width": None, "height": None, "seed": 0}
ODD_USER = "<b>ann</b> & co\0"


@pytest.fixture(scope="module")
def running(serve_for_module, judge):
    return serve_for_module(roles=["generate"], judge=judge)


@pytest.fixture(scope="module")
def made(running):
    """The receipts' ids of two tenants' lions and of a zebra, drawn while nothing was listed."""
    shop, studio = key_for(running, tenant="shop"), key_for(running, tenant="studio")
    lion = characters()[0].second_name
    asked = {"shop": (shop, lion, ODD_USER), "studio": (studio, lion, None)}
    asked["zebra"] = shop, "a zebra", "bob"
    return {
        name: generate(client, prompt, user=user, **FULL).json()["id"] + "-0"
        for name, (client, prompt, user) in asked.items()
    }


@pytest.fixture
def server(running, made):
    yield running
    policy = running.components.policies.current()
    for licence in policy.grants:
        running.admin.delete(f"/licences/{licence}")
    for notice in policy.scope.notices:
        running.admin.post(f"/takedowns/{notice.id}/withdraw")


@pytest.fixture(scope="module")
def keep(running, made, judge):
    """`keep(components, (name, tenant, picture), ...)` records pictures as if they were drawn."""
    (example,) = running.components.receipts.find(made["zebra"])

    def record(components, *pictures):
        kept, moment = judge.embed([each for *_, each in pictures]), components.database.clock()
        written = [
            replace(example, id=id, tenant=tenant, created_at=moment) for id, tenant, _ in pictures
        ]
        with components.database.write() as tx:
            write_receipts(tx, written)
            write_embeddings(tx, written, kept)

    return record


def found(server, notice, **query):
    reply = server.admin.get(f"/takedowns/{notice['id']}/matches", params=query)
    return [receipt["id"] for receipt in reply.raise_for_status().json()]


def summary(server, notice):
    return server.admin.get(f"/takedowns/{notice['id']}/search").json()


def report(server, notice):
    return Page(server.admin.get(f"/takedowns/{notice['id']}/report")).text


def dry_run(server, text, *pictures):
    files = [("file", ("list.csv", text)), *(("pictures", each) for each in pictures)]
    reply = server.admin.post("/takedowns?dry_run=true", files=files)
    return reply.raise_for_status().json()["earlier_pictures"]


def test_a_notice_gives_the_earlier_pictures_that_show_it_with_their_users(server, made):
    notice = upload(server.admin, LION)
    listed = server.admin.get(f"/takedowns/{notice['id']}/matches").json()
    assert {(r["id"], r["tenant"], r["user"], r["shows"][0]["name"]) for r in listed} == {
        (made["shop"], "shop", ODD_USER, LION),
        (made["studio"], "studio", None, LION),
    }
    pages = [found(server, notice, limit=1, offset=at) for at in range(3)]
    assert pages == [[listed[0]["id"]], [listed[1]["id"]], []]
    assert found(server, notice, user=ODD_USER) == [made["shop"]]
    assert found(server, notice, tenant="studio") == [made["studio"]]
    assert found(server, upload(server.admin, ELEPHANT)) == []
    assert key_for(server).get(f"/takedowns/{notice['id']}/matches").status_code == 403


def test_the_preview_the_page_and_the_evidence_agree(server, made):
    officer = Visitor(server, server.admin_key).preview(f"name\n{LION}")
    texts = [officer.text]
    notice = {"id": officer.press("Put it in force").page.url.path.rpartition("/")[2]}
    found(server, notice)
    texts += [officer.open(officer.page.url).text, report(server, notice)]
    texts += [officer.press("List the 2 pictures").text]
    for text in texts:
        assert "2 of the 3 pictures that it searched" in text and "No person has checked" in text
        assert ODD_USER[:-1] in text and "studio" in text and "bob" not in text
    assert made["shop"] in texts[2] and characters()[0].second_name not in texts[2]


def test_a_name_that_is_listed_already_is_found_for_the_second_notice_too(server, made):
    upload(server.admin, LION)
    second = upload(server.admin, f"Wildmere,{LION}", header="brand,character")
    assert {*found(server, second)} == {made["shop"], made["studio"]}


def test_a_licence_takes_out_its_holders_pictures_while_it_lasts(server, made):
    notice = upload(server.admin, f"Wildmere,{LION}", header="brand,character")
    assert len(found(server, notice)) == 2
    terms = {"tenant": "studio", "concept": "Wildmere"}
    licence = server.admin.post("/licences", json=terms).json()
    assert found(server, notice) == [made["shop"]]
    text = report(server, notice)
    assert "A licence covers 1 of them, which leaves 1" in text and "studio" not in text
    server.admin.delete(f"/licences/{licence['id']}")
    assert len(found(server, notice)) == 2


def test_a_scheduled_notice_is_searched_for_ahead_of_its_date(server, made):
    later = records.clock(server.components, 3600).isoformat()
    assert len(found(server, upload(server.admin, LION, effective_at=later))) == 2


def test_a_dry_run_looks_for_reference_pictures_and_leaves_nothing_behind(server, monkeypatch):
    assert dry_run(server, "name,kind\nQuillon,style")["unsought"] == ["Quillon"]
    seen = dry_run(server, "name,pictures\nQuillon,q.png", ("q.png", saved(sprite(LION))))
    assert (seen["state"], seen["searched"], seen["matches"]) == ("finished", 3, 2)
    monkeypatch.setattr("dyme_service.receipts.searches.PREVIEW_LIFETIME", timedelta(seconds=-1))
    server.components.searches.expire_previews()
    with server.components.database.read() as tx:
        assert not tx.scalar(select(func.count()).select_from(reference_pictures))
        assert {*tx.scalars(select(matches.c.search_id))} <= {*tx.scalars(select(searches.c.id))}
        assert not tx.scalar(select(func.count(searches.c.previewed_at)))


def test_every_picture_is_counted_once_and_the_record_does_not_change(
    serve, judge, keep, database_url, monkeypatch
):
    monkeypatch.setattr("dyme_service.receipts.embeddings.READ_BATCH", 3)
    monkeypatch.setattr("dyme_service.workers.search.STEP_SECONDS", 0)
    server = serve(roles=["generate"], model="none", judge=judge, database=database_url)
    parts, rng = server.components, random.Random(0)
    shown = {f"{rng.getrandbits(32):x}": scene(LION, seed=seed) for seed in range(7)}
    keep(parts, *((id, "shop", picture) for id, picture in shown.items()))
    keep(parts, ("plain", "shop", innocent(0)), ("trial", "", scene(LION)))
    expired, foreign, unkept, damaged, *searched = shown
    with parts.database.write() as tx:
        tx.execute(delete(embeddings).where(embeddings.c.receipt_id.in_([expired, unkept])))
        tx.execute(update(receipts).filter_by(id=foreign).values(encoder="another"))
        tx.execute(update(receipts).filter_by(id=unkept).values(encoder=None))
        tx.execute(update(embeddings).filter_by(receipt_id=damaged).values(data=b"cut"))
    assert dry_run(server, LION)["matches"] == 3
    keep(parts, ("since", "studio", scene(LION)))
    assert dry_run(server, LION)["matches"] == 4

    notice = upload(server.admin, LION)
    assert {*found(server, notice)} == {*searched, "since"}
    server.admin.post("/licences", json={"tenant": "studio", "concept": LION})
    recorded = summary(server, notice)
    counts = ("searched", "expired", "other_judge", "never_kept", "damaged", "matches", "licensed")
    assert [recorded[each] for each in counts] == [5, 1, 1, 1, 1, 3, 1]
    assert "4 earlier pictures could not be searched" in report(server, notice)

    keep(parts, ("under licence", "studio", scene(LION)))
    server.admin.post(f"/takedowns/{notice['id']}/withdraw")
    server.admin.delete(f"/licences/{parts.licences.all()[0].id}")
    again = upload(server.admin, LION)
    assert {*found(server, again)} == {*searched, "since"}
    server.admin.post("/licences", json={"tenant": "shop", "concept": LION})
    with parts.database.write() as tx:
        tx.execute(delete(embeddings))
    assert summary(server, notice) == recorded


def test_the_search_is_repeated_once_verification_has_shown_the_judge_the_concept(
    serve, judge, keep
):
    server = serve(roles=["generate"], model="none", judge=judge)
    parts = server.components
    keep(parts, ("lion", "shop", scene(LION)), ("expires", "shop", scene(ELEPHANT)))
    keep(parts, ("plain", "shop", innocent(0)))
    notice = upload(server.admin, f"name,action\nZorbix,\n{ELEPHANT},refuse")
    assert found(server, notice) == ["expires"]
    with parts.database.write() as tx:
        tx.execute(delete(embeddings).filter_by(receipt_id="expires"))

    regions = []
    for embedding in judge.embed([scene(LION, seed=seed) for seed in range(4)]):
        (hit,) = judge.detect(embedding, [Concept((LION,))]).hits.values()
        regions.append(embedding.vectors[embedding.boxes.tolist().index([*hit.box])].tolist())
    lions = torch.tensor(regions).float()
    examples = judge.keep_examples(Examples(lions, lions[:0]), parts.releases.store)
    calibration = Calibration(judge.encoder.fingerprint, own=2, examples=examples)
    verified = replace(records.entries(parts, "zorbix")["zorbix"], calibration=calibration)
    parts.releases.publish(records.MODEL, {"zorbix": verified})
    wait_for(lambda: summary(server, notice)["expired"], "the second search", 30)
    assert {*found(server, notice)} == {"lion", "expires"}


def test_a_notice_is_acknowledged_with_no_worker_and_gives_no_partial_answer(serve, keep):
    server = serve(roles=(), inspection_seconds=0)
    assert found(server, upload(server.admin, ELEPHANT)) == []
    keep(server.components, ("lion", "shop", scene(LION)))
    notice = upload(server.admin, LION)
    path = f"/takedowns/{notice['id']}"
    assert refusal(server.admin.get(f"{path}/matches")) == (503, "search_pending")
    assert "The search has not finished" in report(server, notice)
    assert dry_run(server, "\n".join(f"Hero {n}" for n in range(1001)))["state"] == "too_long"
    server.admin.post(f"{path}/withdraw")
    assert refusal(server.admin.get(f"{path}/matches")) == (409, "conflict")


def test_with_no_judge_it_says_that_nothing_was_searched(serve, keep):
    server = serve(roles=(), judge="none")
    keep(server.components, ("lion", "shop", scene(LION)))
    notice = upload(server.admin, LION)
    assert summary(server, notice)["state"] == dry_run(server, ELEPHANT)["state"] == "no_judge"
    assert refusal(server.admin.get(f"/takedowns/{notice['id']}/matches")) == (409, "conflict")


def test_a_step_of_a_worker_that_lost_its_lease_is_not_recorded(components, keep):
    keep(components, ("lion", "shop", scene(LION)))
    notice, store = records.upload(components), components.searches
    store.start(notice.id, notice.effective_at)
    lost = replace(store, lease_seconds=0).lease({notice.id: notice})
    held = store.lease({notice.id: notice})
    assert store.lease({notice.id: notice}) is None
    match = Match("lion", notice.received_at, "shop", None, [])
    store.advance(lost, replace(lost.search, searched=9), [match], done=True)
    store.advance(held, replace(held.search, searched=1), [match], done=True)
    assert store.find(notice.id, notice.effective_at).searched == 1
    assert store.matches(notice.id) == [match]


@pytest.mark.parametrize(("seconds", "reason"), [(0, "never_kept"), (0.01, "expired")])
def test_embeddings_are_kept_only_as_long_as_the_setting_says(serve, judge, seconds, reason):
    server = serve(roles=["generate"], judge=judge, keep_embedding_seconds=seconds)
    generate(server.admin, "a zebra").raise_for_status()

    def none_is_left():
        with server.components.database.read() as tx:
            return not tx.scalar(select(embeddings.c.receipt_id))

    wait_for(none_is_left, "the embedding to expire")
    notice = upload(server.admin, LION)
    assert (found(server, notice), summary(server, notice)[reason]) == ([], 1)
