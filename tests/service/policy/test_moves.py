"""Licences and added aliases follow a name that an amendment moves, and go nowhere else."""

import pytest

from dyme_service.errors import Invalid
from dyme_service.policy.notices.notice import Submission
from tests.service.console.visitor import catch
from tests.service.records import KING, OFFICER, SIMBA, clock, invoked, sleep_until, upload

HEADER = "brand,series,character\n"
MOVED = HEADER + "Pixar,Savanna,Simba\nPixar,Savanna,Timon\n"


def licensed(components, text=KING, concept=SIMBA, **fields):
    notice = upload(components, text, **fields)
    return notice, components.licences.grant("acme", concept, OFFICER)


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
    upload(components, claimant=claimants[1])
    for process in (components, open_process()):
        assert invoked(process, "Simba", "acme") == ["Simba"]
    assert components.licences.grant("acme", SIMBA, OFFICER) != old
    assert invoked(components, "Simba", "acme") == []


def test_a_licence_returns_with_its_own_claimants_list(components):
    notice, _ = licensed(components, claimant="Disney")
    components.notices.withdraw(notice.id, OFFICER)
    upload(components, claimant="disney")
    assert invoked(components, "Simba", "acme") == []


def test_a_licence_ends_with_its_notice_though_a_later_one_has_the_same_id(components):
    notice, _ = licensed(components, claimant="Disney")
    upload(components, claimant="Rival")
    (rule,) = components.notices.preview_withdrawal(notice).gains
    assert (rule.kind, rule.concept.id, rule.text) == ("licence", SIMBA, "acme")
    components.notices.withdraw(notice.id, OFFICER)
    assert invoked(components, "Simba", "acme") == ["Simba"]


def test_a_licence_does_not_move_onto_another_claimants_listing(components):
    notice, _ = licensed(components, claimant="Disney")
    upload(components, MOVED, replaces=notice.id)
    upload(components, MOVED, claimant="Rival")
    assert invoked(components, "Simba", "acme") == ["Simba"]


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
