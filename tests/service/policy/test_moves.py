"""Licences and added aliases follow a name that an amendment moves, and go nowhere else."""

import shutil
from pathlib import Path

import pytest

from dyme_service.errors import Invalid
from dyme_service.policy.notices.notice import Submission
from tests.service.console.visitor import catch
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

HEADER = "brand,series,character\n"
MOVED = HEADER + "Pixar,Savanna,Simba\nPixar,Savanna,Timon\n"


def licensed(components, text=KING, concept=SIMBA, **fields):
    notice = upload(components, text, **fields)
    return notice, components.licences.grant("acme", concept, OFFICER)


def reported(components, notice):
    return components.evidence.licences_under(components.notices.get(notice.id))


def alias(components, text="Kopazu", **options):
    catch(components, SIMBA, "a cub")
    return components.reviews.add_alias(components.reviews.newest()[0].id, OFFICER, text, **options)


def test_both_follow_through_amendments_as_previewed_and_after_a_restart(components, open_process):
    notice, licence = licensed(components)
    alias(components)
    preview = components.notices.preview(Submission(MOVED.encode(), "a.csv", replaces=notice.id))
    kinds = {rule.kind for rule in (*preview.effect.losses, *preview.gains)}
    assert kinds == {"group"}
    for text in (MOVED, "Simba\nTimon"):
        notice = upload(components, text, replaces=notice.id)
        for process in (components, open_process()):
            assert invoked(process, "Kopazu") == ["Simba"]
            assert invoked(process, "Simba, Kopazu and Timon", "acme") == ["Timon"]
    assert components.licences.grant("acme", "simba", OFFICER) == licence
    assert components.licences.covering("simba") == [licence]
    assert components.evidence.report(notice).licences == [licence]
    assert not components.evidence.check_log().discrepancies


def test_both_follow_a_scheduled_amendment_on_its_date(components):
    notice, _ = licensed(components)
    alias(components)
    later = upload(components, MOVED, replaces=notice.id, effective_at=clock(components, 0.5))
    for _ in ("before", "after"):
        assert (invoked(components, "Kopazu"), invoked(components, "Simba", "acme")) == (
            ["Simba"],
            [],
        )
        sleep_until(components, later.effective_at)


def test_both_stay_with_a_moved_name_when_a_later_amendment_adds_its_namesake(
    components, open_process
):
    notice, _ = licensed(components)
    added = alias(components)
    for rows in ("", "Other,,Simba", "Disney,The Lion King,Simba"):
        notice = upload(components, MOVED + rows, replaces=notice.id)
        for policy in (components.policies.current(), open_process().policies.current()):
            assert policy.licensed("acme") == {"pixar/savanna/simba"}
            assert policy.scope.aliased[added.notice_id] == ["pixar/savanna/simba"]


def test_a_dropped_name_regains_its_licence_only_in_the_same_place(components):
    notice, _ = licensed(components)
    for text, places in [("Elsa", set()), (MOVED, set()), (KING, {SIMBA})]:
        notice = upload(components, text, replaces=notice.id)
        assert components.policies.current().licensed("acme") == places


def test_neither_stays_behind_for_the_next_listing_of_the_old_id(components):
    notice, _ = licensed(components, claimant="Disney")
    alias(components)
    upload(components, MOVED, replaces=notice.id, claimant="Disney")
    rival = upload(components, claimant="Rival")
    members = components.policies.current().resolve("Kopazu", "default").members
    assert [member.concept.id for member in members] == ["pixar/savanna/simba"]
    assert reported(components, rival) == []


def test_both_catch_up_with_a_move_that_release_0_2_0_stored(tmp_path):
    data = shutil.copytree(Path(__file__).parents[2] / "released/0.2.0/move", tmp_path / "data")
    opened = components_at(f"sqlite:///{data / 'dyme.db'}", data / "store")
    policy = opened.policies.current()
    assert [m.concept.id for m in policy.resolve("Kopazu", "default").concepts] == ["pixar/simba"]
    assert [m.concept.id for m in policy.resolve("Simba", "acme").concepts] == [SIMBA]
    assert not opened.evidence.check_log().discrepancies
    opened.database.close()


def test_a_licence_is_reported_for_each_notice_whose_listing_it_has_freed(components):
    notice, licence = licensed(components, claimant="Disney")
    rival = upload(components, claimant="Rival")
    assert invoked(components, "Simba", "acme") == []
    components.notices.withdraw(notice.id, OFFICER)
    assert reported(components, rival) == reported(components, notice)
    assert reported(components, rival) == [licence]


def test_a_later_move_adds_no_licence_to_the_report_of_a_notice_that_has_ended(components):
    notice, licence = licensed(components, claimant="Disney")
    other = upload(components, MOVED, claimant="Disney")
    added = components.notices.get(alias(components).notice_id)
    components.notices.withdraw(other.id, OFFICER)
    upload(components, MOVED, replaces=notice.id, claimant="Disney")
    assert reported(components, other) == []
    brand = components.licences.grant("acme", "Pixar", OFFICER)
    assert reported(components, added) == [brand, licence]


def test_an_alias_that_moves_onto_a_refused_listing_is_not_said_to_have_been_there_before(
    components,
):
    notice = upload(components, claimant="Disney")
    upload(components, MOVED, claimant="Disney", action="refuse")
    added = components.notices.get(alias(components).notice_id)
    sleep_until(components, added.effective_at)
    moved = upload(components, MOVED, replaces=notice.id, claimant="Disney")
    periods = [(each.state, each.start) for each in components.evidence.timeline(added).periods]
    assert periods == [("blocked", added.effective_at), ("refused", moved.effective_at)]


@pytest.mark.parametrize("claimants", [("Disney", "Rival"), ("", "")])
@pytest.mark.parametrize("change", [MOVED, "Elsa", "withdraw"])
def test_a_licence_never_frees_a_later_listing_of_its_old_id(
    components, open_process, change, claimants
):
    notice, old = licensed(components, claimant=claimants[0])
    if change == "withdraw":
        components.notices.withdraw(notice.id, OFFICER)
    else:
        upload(components, change, replaces=notice.id)
    upload(components, KING + "Disney,,Elsa", claimant=claimants[1])
    for process in (components, open_process()):
        assert invoked(process, "Simba", "acme") == ["Simba"]
    assert components.licences.grant("acme", SIMBA, OFFICER) != old
    assert invoked(components, "Simba", "acme") == []


@pytest.mark.parametrize(
    ("claimant", "again"), [("Disney", MOVED + "Pixar,,Elsa"), ("", MOVED)], ids=["owner", "file"]
)
def test_a_licence_returns_when_its_withdrawn_list_does(components, claimant, again):
    notice, _ = licensed(components, claimant=claimant)
    moved = upload(components, MOVED, replaces=notice.id, claimant=claimant)
    components.notices.withdraw(moved.id, OFFICER)
    upload(components, again, claimant=claimant.lower())
    assert invoked(components, "Simba", "acme") == []


def test_a_scheduled_notice_neither_takes_a_licence_away_nor_brings_it_back_early(components):
    notice, _ = licensed(components, claimant="Disney")
    moved = upload(components, MOVED, replaces=notice.id, claimant="Disney")
    rival = upload(components, MOVED, claimant="Rival", effective_at=clock(components, 3600))
    assert invoked(components, "Simba", "acme") == []
    components.notices.withdraw(moved.id, OFFICER)
    upload(components, MOVED, claimant="Rival", replaces=rival.id)
    upload(components, MOVED, claimant="Disney", effective_at=clock(components, 3600))
    assert invoked(components, "Simba", "acme") == ["Simba"]


def test_a_licence_ends_with_its_notice_though_a_later_one_has_the_same_id(components):
    notice, _ = licensed(components, claimant="Disney")
    upload(components, claimant="Rival")
    (rule,) = components.notices.preview_withdrawal(notice).gains
    assert (rule.kind, rule.concept.id, rule.text) == ("licence", SIMBA, "acme")
    components.notices.withdraw(notice.id, OFFICER)
    assert invoked(components, "Simba", "acme") == ["Simba"]


@pytest.mark.parametrize(("claimant", "erased"), [("Rival", ["Simba"]), ("Disney", [])])
def test_a_licence_moves_onto_no_other_claimants_listing(components, claimant, erased):
    notice, _ = licensed(components, claimant="Disney")
    upload(components, MOVED, replaces=notice.id, claimant="Disney")
    upload(components, MOVED, claimant=claimant, reference="second")
    assert invoked(components, "Simba", "acme") == erased


@pytest.mark.parametrize(
    ("before", "after", "places"),
    [
        ("A,Bambi,Bambi", "B,Bambi,Bambi", {"b/bambi/bambi"}),
        ("A,Bambi,Bambi\nC,,Bambi", "C,,Bambi", set()),
        ("A,Bambi,Bambi\nC,,Bambi", "D,,Bambi", set()),
        ("A,Bambi,Bambi", "B,,Bambi\nC,,Bambi", set()),
    ],
)
def test_a_licence_follows_only_a_move_that_can_mean_one_thing(components, before, after, places):
    notice, _ = licensed(components, HEADER + before, "a/bambi/bambi")
    upload(components, HEADER + after, replaces=notice.id)
    assert components.policies.current().licensed("acme") == places


def test_an_open_review_follows_its_concept(components):
    notice = upload(components)
    catch(components, SIMBA, "a cub")
    upload(components, MOVED, replaces=notice.id)
    components.reviews.add_alias(components.reviews.newest()[0].id, OFFICER, "Kopazu")
    assert invoked(components, "Kopazu") == ["Simba"]


def test_an_alias_is_added_once_and_may_only_be_widened(components):
    upload(components)
    assert alias(components, context=True).context
    with pytest.raises(Invalid, match="already a name"):
        alias(components, context=True)
    assert not alias(components).context
    for text, context in [("KOPAZU", False), ("Kopazu", True), ("Simba", False)]:
        with pytest.raises(Invalid, match="already a name"):
            alias(components, text, context=context)
