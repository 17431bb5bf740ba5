from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_service.errors import Conflict, NotFound
from dyme_service.releases.adoption import Adoption
from tests.service.records import (
    FAILED,
    MODEL,
    OFFICER,
    PASSED,
    SIMBA,
    TIMON,
    actions,
    entries,
    entry,
    state,
    upload,
)


def recipes(desk, fingerprint=MODEL):
    release = desk.policies.current().release(fingerprint)
    return {id: entry.recipe for id, entry in release.entries.items()}


def test_publishers_that_race_lose_nothing(desk, open_process):
    upload(desk, "\n".join(f"Hero {n}x" for n in range(8)))
    batches = [{id: attempt} for id, attempt in entries(desk).items()]
    workers = [desk, open_process()] * 4
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda w, batch: w.releases.publish(MODEL, batch), workers, batches))
    release = desk.policies.current().release(MODEL)
    assert (len(release.entries), desk.policies.current().version) == (8, 9)
    assert desk.store.release(release.id) == release


def test_a_late_instant_adapter_does_not_replace_a_trained_one(desk):
    upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA, recipe="composed"))
    desk.releases.publish(MODEL, entries(desk, SIMBA, TIMON))
    assert recipes(desk) == {SIMBA: "composed", TIMON: "instant"}


def test_a_failed_verification_keeps_the_adapter_before_and_shows_why(desk):
    upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA))
    failed = entries(desk, SIMBA, TIMON, recipe="composed", verification=FAILED)
    desk.releases.publish(MODEL, failed)
    assert (state(desk, SIMBA), state(desk, TIMON)) == ("erased", "blocked")
    assert FAILED.reason in desk.concepts.get(TIMON).problem
    assert desk.concepts.retry(OFFICER, ["Timon"]) == [TIMON]
    assert desk.concepts.get(TIMON).problem is None and desk.concepts.get(SIMBA).problem


def test_each_rollback_goes_further_back_and_lifts_nothing(desk):
    upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA))
    best = desk.releases.publish(MODEL, entries(desk, SIMBA, recipe="composed"))
    desk.releases.publish(MODEL, entries(desk, TIMON, verification=FAILED))
    desk.releases.rollback(OFFICER)
    assert recipes(desk) == {SIMBA: "instant"}
    desk.releases.rollback(OFFICER)
    assert state(desk, SIMBA) == "blocked"
    with pytest.raises(Conflict, match="no earlier release"):
        desk.releases.rollback(OFFICER)
    with pytest.raises(NotFound):
        desk.releases.rollback(OFFICER, to="%")
    desk.releases.rollback(OFFICER, to=best.release_id[:12])
    assert recipes(desk) == {SIMBA: "composed"}
    assert actions(desk).count("release.rolled_back") == 3


def test_what_was_rolled_back_is_not_published_again_unasked(desk):
    upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA, store=desk.store))
    trained = entries(desk, SIMBA, recipe="composed")
    desk.releases.publish(MODEL, trained)
    desk.releases.rollback(OFFICER)
    assert desk.releases.publish(MODEL, trained) is None
    assert "rolled back" in desk.concepts.get(SIMBA).problem

    desk.concepts.retry(OFFICER, ["Disney"])
    desk.releases.publish(MODEL, trained)
    assert recipes(desk) == {SIMBA: "composed"}
    desk.releases.rollback(OFFICER)
    desk.releases.admit(MODEL, trained, OFFICER)
    assert (recipes(desk), desk.concepts.get(SIMBA).problem) == ({SIMBA: "composed"}, None)


def test_each_model_has_its_own_release_and_states_follow_the_one_served(desk):
    upload(desk)
    desk.releases.serve(MODEL)
    desk.releases.publish("e" * 64, entries(desk))
    assert (recipes(desk), state(desk, SIMBA)) == ({}, "blocked")
    desk.releases.serve("e" * 64)
    assert state(desk, SIMBA) == "erased"


def test_the_timeline_says_when_each_concept_was_erased(desk):
    waits = []
    desk.releases.on_erased.append(waits.append)
    notice = upload(desk)
    first = desk.releases.publish(MODEL, entries(desk, SIMBA))
    assert desk.concepts.timeline(notice).erased_at is None
    last = desk.releases.publish(MODEL, entries(desk, recipe="composed"))
    timeline = desk.concepts.timeline(notice)
    simba = next(h for h in timeline.concepts if h.status.concept.id == SIMBA)
    assert (simba.erased_at, timeline.erased_at) == (first.at, last.at)
    assert [publication.recipe for publication in simba.publications] == ["instant", "composed"]
    assert simba.status.adapter.verification.shown_before == 8
    assert len(waits) == 4 and waits[0] == (first.at - notice.received_at).total_seconds()

    again = upload(desk, claimant="another")
    assert desk.concepts.timeline(again).erased_at == again.effective_at
    desk.releases.rollback(OFFICER)
    assert desk.concepts.timeline(notice).erased_at is None


def test_an_offer_is_adopted_for_listed_concepts_and_not_again_after_a_rollback(desk):
    notice = upload(desk)
    desk.store.offer(Release(MODEL, entries(desk, SIMBA, TIMON)))
    upload(desk, "brand,series,character\nDisney,The Lion King,Simba\n", replaces=notice.id)
    adoption = Adoption(desk, MODEL)
    adoption.start()
    assert recipes(desk) == {SIMBA: "instant"}

    desk.releases.rollback(OFFICER)
    adoption.run(), Adoption(desk, MODEL).start()
    assert recipes(desk) == {}
    desk.store.offer(Release(MODEL, entries(desk, SIMBA, recipe="composed")))
    adoption.run()
    assert recipes(desk) == {SIMBA: "composed"}


def test_a_retry_gives_up_a_corrupt_adapter_and_does_not_adopt_it_again(desk, tmp_path):
    upload(desk)
    desk.store.offer(Release(MODEL, offered := entries(desk, store=desk.store)))
    Adoption(desk, MODEL).start()
    next((tmp_path / "store").rglob(f"{offered[SIMBA].digest}*")).write_bytes(b"torn")
    assert desk.concepts.retry(OFFICER, ["Disney"]) == [SIMBA]
    Adoption(desk, MODEL).start()
    assert (state(desk, SIMBA), state(desk, TIMON)) == ("blocked", "erased")


def test_an_offer_never_replaces_something_better(desk):
    upload(desk)
    desk.releases.publish(MODEL, entries(desk, SIMBA, TIMON, recipe="composed"))
    listed = desk.policies.current().hierarchy
    offers = {
        SIMBA: entry(listed[SIMBA]),
        TIMON: entry(replace(listed[TIMON], substitute="a cat"), "paper"),
        "disney": replace(entry(listed["disney"]), name="DISNEY!"),
    }
    desk.store.offer(Release(MODEL, offers))
    Adoption(desk, MODEL).start()
    assert recipes(desk) == {SIMBA: "composed", TIMON: "composed"}


def test_bundled_adapters_are_copied_into_the_store_and_only_for_their_model(desk, tmp_path):
    upload(desk)
    bundled = Store(tmp_path / "bundled")
    bundled.offer(Release(MODEL, entries(desk, store=bundled)))
    Adoption(desk, "e" * 64, bundled=bundled).start()
    assert desk.policies.current().version == 1

    Adoption(desk, MODEL, bundled=bundled).start()
    adopted = desk.concepts.get(SIMBA).adapter
    assert desk.store.adapter(adopted.digest).manifest.name == "Simba"
    desk.releases.rollback(OFFICER)
    Adoption(desk, MODEL, bundled=bundled).start()
    assert state(desk, SIMBA) == "blocked"


def test_a_concept_is_erased_only_if_its_adapter_can_be_served(desk):
    first = upload(desk, "Pokémon")
    additive = replace(PASSED, compositions=("additive",))
    desk.releases.publish(MODEL, entries(desk, verification=additive))
    desk.releases.serve(MODEL, "fused")
    assert state(desk, "pokemon") == "blocked" and "fused" in desk.concepts.get("pokemon").problem
    desk.releases.serve(MODEL, "additive")
    assert state(desk, "pokemon") == "erased"
    upload(desk, "Pokemon", replaces=first.id)
    assert state(desk, "pokemon") == "blocked"
