from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from dyme_adapters.release import Release, StandIn
from dyme_adapters.store import Store
from dyme_service.errors import Conflict, NotFound
from dyme_service.releases.adoption import Adoption
from dyme_service.releases.repository import Offers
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


def recipes(components, fingerprint=MODEL):
    release = components.policies.current().release(fingerprint)
    return {id: entry.recipe for id, entry in release.entries.items()}


def test_publishers_that_race_lose_nothing(components, open_process):
    upload(components, "\n".join(f"Hero {n}x" for n in range(8)))
    batches = [{id: attempt} for id, attempt in entries(components, store=components.store).items()]
    workers = [components, open_process()] * 4
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda w, batch: w.releases.publish(MODEL, batch), workers, batches))
    release = components.policies.current().release(MODEL)
    assert (len(release.entries), components.policies.current().version) == (8, 9)
    assert components.store.current(MODEL) == release


def test_a_late_instant_adapter_does_not_replace_a_trained_one(components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA, recipe="composed"))
    components.releases.publish(MODEL, entries(components, SIMBA, TIMON))
    assert recipes(components) == {SIMBA: "composed", TIMON: "instant"}


def test_a_failed_verification_keeps_the_adapter_before_and_shows_why(components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA))
    failed = entries(components, SIMBA, TIMON, recipe="composed", verification=FAILED)
    components.releases.publish(MODEL, failed)
    assert (state(components, SIMBA), state(components, TIMON)) == ("erased", "blocked")
    assert FAILED.reason in components.concepts.get(TIMON).problem
    assert components.concepts.retry(OFFICER, ["Timon"]) == [TIMON]
    assert components.concepts.get(TIMON).problem is None and components.concepts.get(SIMBA).problem


def test_each_rollback_goes_further_back_and_lifts_nothing(components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA))
    best = components.releases.publish(MODEL, entries(components, SIMBA, recipe="composed"))
    components.releases.publish(MODEL, entries(components, TIMON, verification=FAILED))
    components.releases.rollback(OFFICER)
    assert recipes(components) == {SIMBA: "instant"}
    components.releases.rollback(OFFICER)
    assert state(components, SIMBA) == "blocked"
    with pytest.raises(Conflict, match="no earlier release"):
        components.releases.rollback(OFFICER)
    with pytest.raises(NotFound):
        components.releases.rollback(OFFICER, to="%")
    components.releases.rollback(OFFICER, to=best.release_id[:12])
    assert recipes(components) == {SIMBA: "composed"}
    assert actions(components).count("release.rolled_back") == 3


def test_what_was_rolled_back_is_not_published_again_unasked(components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA, store=components.store))
    trained = entries(components, SIMBA, recipe="composed")
    components.releases.publish(MODEL, trained)
    components.releases.rollback(OFFICER)
    assert components.releases.publish(MODEL, trained) is None
    assert "rolled back" in components.concepts.get(SIMBA).problem

    components.concepts.retry(OFFICER, ["Disney"])
    components.releases.publish(MODEL, trained)
    assert recipes(components) == {SIMBA: "composed"}
    components.releases.rollback(OFFICER)
    components.releases.admit(MODEL, trained, OFFICER)
    assert (recipes(components), components.concepts.get(SIMBA).problem) == (
        {SIMBA: "composed"},
        None,
    )


def test_each_model_has_its_own_release_and_states_follow_the_one_served(components):
    upload(components)
    components.releases.serve(MODEL)
    components.releases.publish("e" * 64, entries(components))
    assert (recipes(components), state(components, SIMBA)) == ({}, "blocked")
    components.releases.serve("e" * 64)
    assert state(components, SIMBA) == "erased"


def test_the_timeline_says_when_each_concept_was_erased(components):
    waits = []
    components.releases.on_erased.append(waits.append)
    notice = upload(components)
    first = components.releases.publish(MODEL, entries(components, SIMBA))
    assert components.evidence.timeline(notice).erased_at is None
    last = components.releases.publish(MODEL, entries(components, recipe="composed"))
    timeline = components.evidence.timeline(notice)
    simba = next(h for h in timeline.concepts if h.status.concept.id == SIMBA)
    assert (simba.erased_at, timeline.erased_at) == (first.at, last.at)
    assert [publication.recipe for publication in simba.publications] == ["instant", "composed"]
    assert simba.status.adapter.verification.shown_before == 8
    assert len(waits) == 4 and waits[0] == (first.at - notice.received_at).total_seconds()

    again = upload(components, claimant="another")
    assert components.evidence.timeline(again).erased_at == again.effective_at
    components.releases.rollback(OFFICER)
    assert components.evidence.timeline(notice).erased_at is None


def test_an_offer_is_adopted_for_listed_concepts_and_not_again_after_a_rollback(components):
    notice = upload(components)
    components.store.offer(Release(MODEL, entries(components, SIMBA, TIMON)))
    upload(components, "brand,series,character\nDisney,The Lion King,Simba\n", replaces=notice.id)
    adoption = Adoption(components.policies, components.releases, MODEL)
    adoption.start()
    assert recipes(components) == {SIMBA: "instant"}

    components.releases.rollback(OFFICER)
    adoption.run(), Adoption(components.policies, components.releases, MODEL).start()
    assert recipes(components) == {}
    components.store.offer(Release(MODEL, entries(components, SIMBA, recipe="composed")))
    adoption.run()
    assert recipes(components) == {SIMBA: "composed"}


def test_a_retry_gives_up_a_corrupt_adapter_and_does_not_adopt_it_again(components, tmp_path):
    upload(components)
    components.store.offer(Release(MODEL, offered := entries(components, store=components.store)))
    Adoption(components.policies, components.releases, MODEL).start()
    next((tmp_path / "store").rglob(f"{offered[SIMBA].digest}*")).write_bytes(b"torn")
    assert components.concepts.retry(OFFICER, ["Disney"]) == [SIMBA]
    Adoption(components.policies, components.releases, MODEL).start()
    assert (state(components, SIMBA), state(components, TIMON)) == ("blocked", "erased")


def test_an_offer_never_replaces_something_better(components):
    upload(components)
    components.releases.publish(MODEL, entries(components, SIMBA, TIMON, recipe="composed"))
    listed = components.policies.current().hierarchy
    offers = {
        SIMBA: entry(listed[SIMBA]),
        TIMON: entry(replace(listed[TIMON], substitute="a cat"), "paper"),
        "disney": replace(entry(listed["disney"]), name="DISNEY!"),
    }
    components.store.offer(Release(MODEL, offers))
    Adoption(components.policies, components.releases, MODEL).start()
    assert recipes(components) == {SIMBA: "composed", TIMON: "composed"}


def test_an_offer_of_the_same_adapter_is_adopted_for_a_stand_in_that_is_not_listed(components):
    def offer_and_adopt(words):
        offered = replace(made, stand_in=StandIn(words))
        components.store.offer(Release(MODEL, {SIMBA: offered}))
        adoption.run()
        return components.concepts.get(SIMBA).adapter.stand_in.words

    upload(components)
    made = entries(components, SIMBA, store=components.store)[SIMBA]
    adoption = Adoption(components.policies, components.releases, MODEL)
    assert offer_and_adopt("an anchor") == offer_and_adopt("a kite") == "an anchor"
    upload(components, "Anchor")
    adoption.run()
    assert components.concepts.get(SIMBA).adapter.stand_in.words == "a kite"
    assert offer_and_adopt("an anchor") == "a kite"


def test_an_adapter_that_had_passed_and_fails_verification_again_is_unpublished(components):
    upload(components)
    sound = replace(PASSED, bystanders_before=4, bystanders_after=4)
    components.releases.publish(MODEL, entries(components, verification=sound))
    components.releases.publish(MODEL, entries(components, SIMBA, verification=FAILED))
    simba = components.concepts.get(SIMBA)
    assert (simba.state, simba.adapter) == ("blocked", None) and FAILED.reason in simba.problem


def test_bundled_adapters_are_copied_into_the_store_and_only_for_their_model(components, tmp_path):
    upload(components)
    bundled = Store(tmp_path / "bundled")
    bundled.offer(Release(MODEL, entries(components, store=bundled)))
    Adoption(components.policies, components.releases, "e" * 64, bundled=bundled).start()
    assert components.policies.current().version == 1

    Adoption(components.policies, components.releases, MODEL, bundled=bundled).start()
    adopted = components.concepts.get(SIMBA).adapter
    assert components.store.adapter(adopted.digest).manifest.name == "Simba"
    components.releases.rollback(OFFICER)
    Adoption(components.policies, components.releases, MODEL, bundled=bundled).start()
    assert state(components, SIMBA) == "blocked"


def test_a_concept_is_erased_only_if_its_adapter_can_be_served(components):
    first = upload(components, "Pokémon")
    additive = replace(PASSED, compositions=("additive",))
    components.releases.publish(MODEL, entries(components, verification=additive))
    components.releases.serve(MODEL, "fused")
    assert (
        state(components, "pokemon") == "blocked"
        and "fused" in components.concepts.get("pokemon").problem
    )
    components.releases.serve(MODEL, "additive")
    assert state(components, "pokemon") == "erased"
    upload(components, "Pokemon", replaces=first.id)
    assert state(components, "pokemon") == "blocked"


@pytest.mark.parametrize("kept_in", ["the database", "a bare store"])
def test_a_rollback_follows_one_rule_with_a_server_and_without(components, kept_in):
    upload(components)
    repository = components.releases if kept_in == "the database" else Offers(components.store)

    def admit(recipe, **options):
        repository.admit(MODEL, entries(components, SIMBA, recipe=recipe, **options), OFFICER)
        return repository.releases()[0]

    def rollback(to=None):
        repository.rollback(OFFICER, to=to)
        return repository.releases()[0].entries[SIMBA].recipe

    admit("instant")
    trained = admit("composed")
    admit("paper", verification=FAILED)  # It changes no adapter, so it is no step back.
    assert rollback() == "instant"
    admit("imported")
    assert rollback() == "instant"  # And not what was rolled back before.
    assert rollback(to=trained.id[:12]) == "composed"
    with pytest.raises(Conflict, match="already in force"):
        rollback(to=trained.id)
    assert rollback() == "instant"


def test_a_release_records_the_one_that_a_rollback_returns_to(components):
    upload(components)
    first = components.releases.publish(MODEL, entries(components, SIMBA))
    components.releases.publish(MODEL, entries(components, SIMBA, TIMON))
    failed = entries(components, TIMON, recipe="composed", verification=FAILED)
    assert components.releases.publish(MODEL, failed).previous == first.release_id
    back = components.releases.rollback(OFFICER)
    assert (back.release_id, back.previous) == (first.release_id, Release(MODEL).id)
