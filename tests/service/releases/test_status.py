"""What a concept's state says is what a request for it gets."""

import gc
from dataclasses import replace

import pytest

from dyme.concepts.concept import Concept
from dyme.erasure.composition import COMPOSITIONS
from dyme_adapters.release import Entry, Verification
from tests.judges import FakeJudge
from tests.service import records
from tests.service.calls import generate, publish, random_adapter, refusal, upload
from tests.service.programs import wait_for
from tests.service.records import FAILED, MODEL, PASSED, SIMBA, TIMON, entries

ELSEWHERE = Verification("passed", ("fused",), ("fused",))
ADAPTERS = {
    "Aldwyck": PASSED,
    "Belmarsk": replace(PASSED, status="unconfirmed"),
    "Corvath": Verification("unverified", COMPOSITIONS),
    "Dunmorrow": ELSEWHERE,
    "Eskerine": replace(ELSEWHERE, tried=("additive", "fused")),
    "Fenwhistle": FAILED,
    "Gorlanne": PASSED,  # Listed in another spelling.
    "Ixmoor": PASSED,  # Scheduled.
    "Jorvane": PASSED,  # Withdrawn.
    "Whole Works": PASSED,
    "Kestrane": PASSED,
    "Partial Works": PASSED,
    "Lumbrick": PASSED,
}
LIST = [
    *(f",{name}" for name in list(ADAPTERS)[:6]),
    *(",Gorlanné", ",Hollimer", ",Norrigan"),
    *("Whole Works,Kestrane", "Partial Works,Lumbrick", "Partial Works,Marrowen"),
]
ERASED = {"Aldwyck", "Belmarsk", "Corvath", "Whole Works", "Kestrane", "Lumbrick"}
NOT_IN_FORCE = {"Ixmoor": "scheduled", "Jorvane": "lifted"}


def outcome(server, concept):
    """The state that a request for the concept shows it to be in."""
    reply = generate(server.admin, concept.name)
    if reply.status_code != 200:
        assert refusal(reply) == (403, "concept_blocked")
        return "blocked"
    return "erased" if concept.id in reply.json()["erasure"]["applied"] else "untouched"


@pytest.mark.parametrize("judge", [FakeJudge(), None], ids=["a judge", "no judge"])
def test_a_state_agrees_with_what_a_request_gets_over_every_status(serve, model, judge):
    server = serve(roles=["generate"], judge=judge, guard="off")
    components = server.components
    upload(server.admin, *LIST, header="brand,name")
    upload(server.admin, "Ixmoor", effective_at="2999-01-01T00:00:00")
    ended = upload(server.admin, "Jorvane")
    listed = components.releases.hierarchy()
    attempts = {}
    for name, seen in ADAPTERS.items():
        (concept,) = listed.find(name)
        adapter = random_adapter(model, name)
        adapter = replace(adapter, manifest=replace(adapter.manifest, concept=concept.id))
        attempts[concept.id] = Entry(components.store.put_adapter(adapter), name, "instant", seen)
    components.releases.publish(model.facts.fingerprint, attempts)
    publish(server, model, "Norrigan")
    server.admin.post("/releases/rollback").raise_for_status()
    server.admin.post(f"/takedowns/{ended['id']}/withdraw").raise_for_status()

    erased = ERASED if judge else ERASED | {"Dunmorrow", "Eskerine"}
    statuses = components.concepts.statuses()
    for concept in listed.values():
        expected = NOT_IN_FORCE.get(concept.name, "erased" if concept.name in erased else "blocked")
        assert statuses.state(concept) == expected, concept.name
        got = outcome(server, concept)
        assert got == ("untouched" if concept.name in NOT_IN_FORCE else expected), concept.name

    upload(server.admin, "Ostrava Fell,always", header="name,match")
    aldwyck = server.admin.get("/concepts/aldwyck").json()
    assert (aldwyck["state"], aldwyck["blocked_by"]) == ("blocked", ["ostrava-fell"])
    for page in ("/console", "/console/concepts/aldwyck"):
        assert "Ostrava Fell</bdi></a> must be left out" in server.admin.get(page).text
    assert outcome(server, listed["aldwyck"]) == "blocked"


def erased_at(components, notice):
    timeline = components.evidence.timeline(notice)
    return {history.status.concept.id: history.erased_at for history in timeline.concepts}


def test_erased_since_does_not_count_an_adapter_for_another_composition(components):
    notice = records.upload(components, "Simba")
    components.releases.serve(MODEL, "additive")
    components.releases.publish(MODEL, entries(components, verification=ELSEWHERE))
    assert erased_at(components, notice) == {"simba": None}
    verified = components.releases.publish(MODEL, entries(components))
    components.releases.publish(MODEL, entries(components, recipe="composed"))
    assert erased_at(components, notice) == {"simba": verified.at}


def test_erased_since_does_not_count_an_adapter_for_another_spelling(components):
    first = records.upload(components, "Pokémon")
    components.releases.publish(MODEL, entries(components))
    amended = records.upload(components, "Pokemon", replaces=first.id)
    retrained = components.releases.publish(MODEL, entries(components))
    assert erased_at(components, amended) == {"pokemon": retrained.at}


def test_a_brand_is_erased_since_the_last_of_its_members_was(components):
    notice = records.upload(components)
    brand, series = "disney", "disney/the-lion-king"
    first = components.releases.publish(MODEL, entries(components, brand, series, SIMBA)).at
    assert erased_at(components, notice) == {brand: None, series: None, SIMBA: first, TIMON: None}
    last = components.releases.publish(MODEL, entries(components, TIMON)).at
    assert erased_at(components, notice) == {brand: last, series: last, SIMBA: first, TIMON: last}


def test_the_concepts_of_a_withdrawn_list_are_not_kept_in_memory(serve):
    def held():
        gc.collect()
        return [c for c in gc.get_objects() if type(c) is Concept and c.name == "Vorlaine"]

    admin = serve(roles=[]).admin
    notice = upload(admin, "Vorlaine", "Wexcombe")
    assert held()
    admin.post(f"/takedowns/{notice['id']}/withdraw").raise_for_status()
    wait_for(lambda: not held(), "the list's release", 10)
