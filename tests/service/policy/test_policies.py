import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dyme_service.errors import Invalid, NotFound
from tests.service.records import (
    MODEL,
    OFFICER,
    SIMBA,
    actions,
    clock,
    entries,
    invoked,
    sleep_until,
    upload,
)


def test_an_upload_is_not_answered_while_a_job_is_committing_under_the_old_policy(
    components, open_process
):
    api = open_process()
    api.policies.current()
    with ThreadPoolExecutor() as pool:
        with components.policies.held() as (_, policy):
            uploading = pool.submit(upload, api)
            time.sleep(0.5)
            assert (uploading.done(), policy.version) == (False, 0)
        uploading.result()
    with components.policies.held() as (_, policy):
        assert SIMBA in policy.hierarchy


def test_publishing_keeps_the_resolver_and_the_scope_version(components):
    upload(components)
    before = components.policies.current()
    resolver = before.scope.resolver
    components.releases.publish(MODEL, entries(components))
    published = components.policies.current()
    assert (published.version, published.scope_version) == (2, 1)
    assert not before.release(MODEL).entries and SIMBA in published.release(MODEL).entries

    components.licences.grant("studio", "Simba", OFFICER)
    assert components.policies.current().scope_version == 3
    assert components.policies.current().scope.resolver is resolver


def test_a_licence_frees_one_tenant_until_it_is_revoked(components):
    upload(components), upload(components, "Elsa")
    licence = components.licences.grant("studio", "the lion king", OFFICER)
    assert invoked(components, "Simba and Elsa", "studio") == ["Elsa"]
    assert invoked(components, "Simba and Elsa", "other") == ["Simba", "Elsa"]
    assert [concept.name for concept in components.policies.current().guarded("studio")] == ["Elsa"]
    assert components.licences.revoke(licence.id, OFFICER).status == "revoked"
    assert invoked(components, "Simba", "studio") == ["Simba"]
    with pytest.raises(NotFound):
        components.licences.revoke("lic_0", OFFICER)


def test_the_guard_still_looks_for_a_concept_that_gains_children(components):
    def guarded(tenant):
        return [concept.name for concept in components.policies.current().guarded(tenant)]

    (
        upload(components, "Simba"),
        upload(components, "series,character\nSimba,Young Simba\nFrozen,Elsa\n"),
    )
    components.licences.grant("studio", "Young Simba", OFFICER)
    assert guarded("other") == ["Simba", "Young Simba", "Elsa"]
    assert guarded("studio") == ["Elsa"]


def test_a_licence_ends_by_the_clock_alone(components):
    upload(components)
    licence = components.licences.grant("studio", SIMBA, OFFICER, ends_at=clock(components, 1))
    sleep_until(components, licence.ends_at)
    with components.policies.held() as (_, policy):
        assert (policy.licensed("studio"), policy.scope_version) == (frozenset(), 3)
    assert [licence.status for licence in components.licences.all("studio")] == ["ended"]
    assert actions(components)[-2:] == ["licence.granted", "licence.ended"]


def test_a_licence_that_could_mean_nothing_or_two_things_is_refused(components):
    upload(components), upload(components, "brand,character\nAcme,Simba\n")
    with pytest.raises(Invalid, match="Several concepts"):
        components.licences.grant("studio", "Simba", OFFICER)
    with pytest.raises(Invalid, match="not listed"):
        components.licences.grant("studio", "Elsa", OFFICER)
    with pytest.raises(Invalid, match="has passed"):
        components.licences.grant("studio", SIMBA, OFFICER, ends_at=clock(components, -1))
    assert components.licences.all() == []


NAMES = ["Simba", "Timon", "Pumbaa", "Mufasa"]
STEPS = st.tuples(
    st.sampled_from(["upload", "amend", "withdraw"]),
    st.sets(st.sampled_from(NAMES), min_size=1),
    st.integers(0, 9),
)


def test_what_is_in_force_is_what_the_live_notices_list_whatever_came_before(
    components, open_process
):
    live, watcher = {}, open_process()

    @settings(max_examples=10, suppress_health_check=[*HealthCheck])
    @given(st.lists(STEPS, min_size=3, max_size=4))
    def play(steps):
        for step, names, choice in steps:
            chosen = list(live)[choice % len(live)] if live and step != "upload" else None
            live.pop(chosen, None)
            if chosen and step == "withdraw":
                components.notices.withdraw(chosen, OFFICER)
            else:
                live[upload(components, "\n".join(sorted(names)), replaces=chosen).id] = names
            assert set(invoked(watcher, ", ".join(NAMES))) == set().union(*live.values())

    play()
    assert open_process().policies.current().hierarchy == watcher.policies.current().hierarchy
    assert components.audit.verify().intact
