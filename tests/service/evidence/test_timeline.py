"""Since when a concept has been erased, across amendments, withdrawals and rollbacks."""

import shutil

import pytest

from dyme_service.console.report import report_page
from tests.service.records import MODEL, OFFICER, clock, entries, sleep_until, state, upload


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path / 'dyme.db'}"


def erased_at(components, notice):
    timeline = components.evidence.timeline(components.notices.get(notice.id))
    return {history.status.concept.id: history.erased_at for history in timeline.concepts}


def test_an_amendment_restarts_the_time_only_of_names_that_had_a_break(components):
    first = upload(components, "Simba\nTimon")
    published = components.releases.publish(MODEL, entries(components)).at
    second = upload(components, "Simba", replaces=first.id)
    never = upload(components, "Nala", replaces=second.id, effective_at=clock(components, 3600))
    third = upload(components, "Timon\nSimba", replaces=never.id)
    assert erased_at(components, third) == {"simba": published, "timon": third.effective_at}
    assert components.evidence.timeline(third).erased_at == third.effective_at
    assert erased_at(components, never) == {"nala": None}


def test_a_name_that_moves_out_from_under_its_brand_has_no_break(components):
    first = upload(components)
    published = components.releases.publish(MODEL, entries(components)).at
    moved = upload(components, "Simba\nNala", replaces=first.id)
    assert erased_at(components, moved) == {"simba": published, "nala": None}


def test_a_scheduled_amendment_takes_over_with_no_break(components):
    first = upload(components, "Simba")
    published = components.releases.publish(MODEL, entries(components)).at
    later = upload(components, "Simba\n", replaces=first.id, effective_at=clock(components, 0.2))
    sleep_until(components, later.effective_at)
    assert erased_at(components, later) == {"simba": published}


def test_what_happens_after_a_notice_has_ended_does_not_change_its_history(components):
    notice = upload(components, "Simba\nTimon")
    late = entries(components, "timon")
    published = components.releases.publish(MODEL, entries(components, "simba")).at
    sleep_until(components, published)
    sleep_until(components, components.notices.withdraw(notice.id, OFFICER).ended_at)
    components.releases.rollback(OFFICER)
    components.releases.publish(MODEL, late)
    assert erased_at(components, notice) == {"simba": published, "timon": None}


def test_superseded_releases_are_not_read_from_the_store(components, tmp_path):
    notice = upload(components, "Simba")
    first = components.releases.publish(MODEL, entries(components)).at
    components.releases.publish(MODEL, entries(components, recipe="composed"))
    shutil.rmtree(tmp_path / "store")
    assert erased_at(components, notice) == {"simba": first}


def periods(components, notice, id=None):
    timeline = components.evidence.timeline(components.notices.get(notice.id))
    found = timeline.of(notice.hierarchy[id]).periods if id else timeline.periods
    return [(period.state, period.start, period.end) for period in found]


def test_a_later_notice_under_the_same_brand_leaves_an_earlier_ones_date(components):
    first = upload(components)
    published = components.releases.publish(MODEL, entries(components)).at
    told = [("blocked", first.effective_at, published), ("erased", published, None)]
    upload(components, "brand,character\nDisney,Elsa")
    assert state(components, "disney") == "blocked"
    for _ in ("while Elsa is blocked", "once she is erased"):
        assert periods(components, first) == told
        assert components.evidence.timeline(first).erased_at == published
        components.releases.publish(MODEL, entries(components, "disney/elsa"))


def test_a_refusal_that_has_ended_is_still_a_refusal(components):
    first = upload(components, "Simba", action="refuse")
    ended = components.notices.withdraw(first.id, OFFICER).ended_at
    second = upload(components, "Simba\nTimon")
    published = components.releases.publish(MODEL, entries(components)).at
    assert periods(components, first, "simba") == [("refused", first.effective_at, ended)]

    third = upload(components, "Timon", action="refuse")
    ended = components.notices.withdraw(third.id, OFFICER).ended_at
    assert periods(components, second, "timon") == [
        ("erased", published, third.effective_at),
        ("refused", third.effective_at, ended),
        ("erased", ended, None),
    ]


@pytest.mark.parametrize("earlier_worker", [True, False])
@pytest.mark.parametrize("worker", [("0" * 64, "additive"), (MODEL, "fused")])
def test_a_worker_that_cannot_serve_an_adapter_ends_its_period_and_keeps_it_on_record(
    components, worker, earlier_worker
):
    notice = upload(components, "Simba")
    if earlier_worker:
        components.releases.serve(MODEL)
    published = components.releases.publish(MODEL, entries(components)).at
    components.releases.serve(*worker)
    _, (was, start, end), now = periods(components, notice)
    assert (was, start, now) == ("erased", published, ("blocked", end, None))
    assert state(components, "simba") == "blocked"


def test_nothing_is_erased_or_refused_while_the_server_only_checks(components):
    components.releases.serve(MODEL)
    notice = upload(components, "name,action\nSimba,erase\nTimon,refuse")
    moment = components.releases.publish(MODEL, entries(components, "simba")).at
    sleep_until(components, moment)
    components.releases.serve("")
    *_, (was, _, end), now = periods(components, notice)
    assert (was, now) == ("erased or refused", ("checked", end, None))
    assert periods(components, notice, "simba") == [("erased", moment, end)]
    assert periods(components, notice, "timon") == [("refused", notice.effective_at, end)]
    timeline = components.evidence.timeline(notice)
    assert timeline.erased_at is None and timeline.release.fingerprint == MODEL
    report = report_page(notice, components.evidence).body.decode()
    assert "has made no pictures" in report and "Erased since" not in report

    sleep_until(components, end)
    components.releases.serve(MODEL)
    assert [each[0] for each in periods(components, notice)[-2:]] == ["checked", was]
    assert components.evidence.check_log().problem is None
