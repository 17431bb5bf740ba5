"""A preview says what then happens, as prompts find it."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme_adapters.errors import DymeError
from dyme_service.policy.notices.notice import Submission
from dyme_service.policy.notices.service import PreviewOutdated
from dyme_service.policy.notices.transitions import applied, come_due
from dyme_service.policy.snapshot import Scope
from tests.service.records import (
    KING,
    MODEL,
    OFFICER,
    SIMBA,
    actions,
    components_at,
    entries,
    invoked,
    upload,
)

DAY = timedelta(days=1)
X, Y = datetime(2990, 1, 1, tzinfo=UTC), datetime(2995, 1, 1, tzinfo=UTC)
HEADER = "brand,series,character,aliases,match,except\n"
HERO = HEADER + "Disney,The Lion King,Simba,Kopazu,,\n"


@pytest.fixture
def components(tmp_path):
    components = components_at(f"sqlite:///{tmp_path / 'dyme.db'}", tmp_path / "store")
    yield components
    components.database.close()


def preview(components, text, **fields):
    return components.notices.preview(Submission(text.encode(), "list.csv", **fields))


def told(rules):
    return [(rule.kind, rule.text, *filter(None, (rule.since, rule.until))) for rule in rules]


@pytest.mark.parametrize(
    ("amended", "lost"),
    [
        ("Disney,The Lion King,Simba,,,", [("alias", "Kopazu")]),
        ("Disney,,Simba,Kopazu,,", [("group", "The Lion King")]),
        ("Disney,The Lion King,Kopazu,Simba,,", [("own", "Kopazu")]),
        (
            "Disney,The Lion King,Simba,Kopazu,context,",
            [("anywhere", "Simba"), ("anywhere", "Kopazu")],
        ),
        ("Disney,The Lion King,Simba,Kopazu,,simba chips", [("phrase", "simba chips")]),
        (
            ",,Simba,Kopazu,,\nDisney,The Lion King,Nala,,,",
            [("ancestor", "Disney"), ("ancestor", "The Lion King")],
        ),
    ],
)
def test_an_amendment_shows_each_way_in_which_it_would_match_less(components, amended, lost):
    old = upload(components, HERO)
    effect = preview(components, HEADER + amended, replaces=old.id).effect
    assert (told(effect.losses), effect.lifted) == (lost, [])
    new = upload(components, HEADER + amended, replaces=old.id)
    assert told(preview(components, HERO, replaces=new.id).gains) == lost


def test_an_amendment_shows_the_loss_of_a_description_a_refusal_and_always(components):
    old = upload(components, "name,description,match,action\nSimba,a lion cub,always,refuse\n")
    losses = preview(components, "name\nSimba\n", replaces=old.id).effect.losses
    assert told(losses) == [("description", "a lion cub"), ("always", ""), ("refuse", "")]


def test_amending_a_scheduled_notice_shows_what_is_dropped_and_what_is_put_off(components):
    old = upload(components, "Simba\nTimon", effective_at=X)
    effect = preview(components, "Simba", replaces=old.id, effective_at=Y).effect
    assert told(effect.losses) == [("name", "Simba", X, Y), ("name", "Timon", X)]
    assert [concept.name for concept in effect.lifted] == ["Timon"]


def test_bringing_an_amendment_forward_shows_the_names_that_end_with_it(components):
    first = upload(components, "Simba")
    second = upload(components, "Elsa", replaces=first.id, effective_at=X)
    effect = preview(components, "Elsa\nOlaf", replaces=second.id).effect
    assert told(effect.losses) == [("name", "Simba")]
    assert [notice.id for notice in effect.ended] == [second.id, first.id]


def test_a_scheduled_amendment_is_withdrawn_with_its_notice_however_often_it_was_amended(
    components,
):
    first = upload(components, "Simba")
    second = upload(components, "Elsa", replaces=first.id, effective_at=X)
    third = upload(components, "Olaf", replaces=second.id, effective_at=Y)
    with pytest.raises(DymeError, match=third.id):
        upload(components, "Nala", replaces=first.id)
    losses = components.notices.preview_withdrawal(first).losses
    assert told(losses) == [("name", "Simba"), ("name", "Olaf", Y)]
    components.notices.withdraw(first.id, OFFICER)
    assert components.policies.current().scope.notices == ()
    assert actions(components).count("notice.withdrawn") == 2


def test_a_withdrawal_shows_what_another_notice_covers_only_until_its_amendment(components):
    first, second = upload(components, "Simba"), upload(components, "Simba\nElsa")
    upload(components, "Elsa", replaces=second.id, effective_at=X)
    assert told(components.notices.preview_withdrawal(first).losses) == [("name", "Simba", X)]


def test_a_name_that_leaves_a_licensed_brand_is_shown_to_lose_that_licence(components):
    old = upload(components)
    components.licences.grant("acme", "Disney", OFFICER)
    components.licences.grant("acme", "Timon", OFFICER)
    assert told(preview(components, "Simba\nTimon", replaces=old.id).gains) == [("licence", "acme")]
    assert not preview(components, KING + "Disney,,Elsa", replaces=old.id).gains
    upload(components, "Simba\nTimon", replaces=old.id)
    assert invoked(components, "Simba", "acme") == ["Simba"]


def test_a_name_is_the_same_with_and_without_its_brand(components):
    branded = upload(components)
    components.releases.publish(MODEL, entries(components))
    second = preview(components, "Simba\nTimon")
    assert (second.new, [*second.covered]) == ((), ["simba", "timon"])

    upload(components, "Simba\nTimon")
    effect = components.notices.preview_withdrawal(branded)
    assert told(effect.losses) == [("group", "Disney"), ("group", "The Lion King")]
    components.notices.withdraw(branded.id, OFFICER)
    statuses = components.concepts.statuses()
    states = [statuses.state(concept) for concept in branded.hierarchy.values()]
    assert states == ["lifted", "lifted", "erased", "erased"]


def test_a_name_that_moves_keeps_its_adapter_in_the_same_version(components):
    old = upload(components)
    components.releases.publish(MODEL, entries(components, store=components.store))
    new = upload(components, "Simba\nTimon\nThe Lion King", replaces=old.id)
    policy = components.policies.current()
    release = policy.release(MODEL)
    assert (policy.version, release.entries["simba"]) == (
        new.policy_version,
        release.entries[SIMBA],
    )
    assert components.concepts.counts() == {"scheduled": 0, "blocked": 0, "erased": 3}
    assert components.store.current(MODEL) == release


def test_the_same_file_with_a_later_date_is_previewed_as_the_repeat_that_it_is(components):
    first = upload(components)
    again = preview(components, KING, effective_at=X).notice
    assert (again.id, again.repeated) == (first.id, True)

    upload(components, "Elsa", replaces=first.id, effective_at=X)
    assert not preview(components, KING, effective_at=Y).notice.repeated
    assert upload(components, effective_at=Y).status == "scheduled"


def test_what_could_lift_a_name_is_not_confirmed_from_an_outdated_preview(components):
    first, second = upload(components, "Simba"), upload(components, "Simba\nElsa")
    seen = components.notices.preview_withdrawal(first).before.scope.version
    components.notices.withdraw(second.id, OFFICER)
    with pytest.raises(PreviewOutdated):
        components.notices.withdraw(first.id, OFFICER, seen)
    with pytest.raises(PreviewOutdated):
        components.notices.upload(Submission(b"Olaf", "a.txt", replaces=first.id), OFFICER, seen)
    components.notices.upload(Submission(b"Nala", "a.txt"), OFFICER, seen)
    assert invoked(components, "Simba, Nala and Olaf") == ["Simba", "Nala"]


GROUPS = ["Disney,The Lion King", "Disney,", "Wildmere,Frostholm", ","]
NAMES = ["Simba", "Timon", "Rufo Brightmane", "Rufo", "Elsa"]
ALIASES = ["", "", "Kopazu", "Zerbino", "Elsa"]
PROMPTS = [*NAMES, "Kopazu", "Zerbino", "Disney", "The Lion King", "Wildmere", "Frostholm"]


def random_list(rng):
    matches = ["", "", "", "context"]
    rows = (
        f"{rng.choice(GROUPS)},{name},{rng.choice(ALIASES)},{rng.choice(matches)},\n"
        for name in rng.sample(NAMES, rng.randint(1, 3))
    )
    return HEADER + "".join(rows)


def matching(notices, date):
    """The prompts that name something on a date, by a scope that is built from nothing."""
    resolver = Scope(0, applied(notices, come_due(notices, date)), None).resolver
    return {prompt for prompt in PROMPTS if resolver.resolve(prompt).members}


def said(rules, date):
    """The names that these rules give on a date, and all the prompts that those would match."""
    current = [r for r in rules if (r.since or date) <= date < (r.until or date + DAY)]
    named = {r.text for r in current if r.kind in ("name", "group", "alias", "anywhere")}
    whole = (r.concept for r in current if r.kind in ("name", "group", "own"))
    names = named.union(*((concept.name, *concept.aliases) for concept in whole))
    resolver = Resolver(Hierarchy(Concept((name,)) for name in names))
    return named, {prompt for prompt in PROMPTS if resolver.resolve(prompt).members}


@pytest.mark.parametrize("seed", range(4))
def test_for_random_histories_the_preview_is_what_then_happens(components, monkeypatch, seed):
    rng, clock = random.Random(seed), [datetime(2900, 1, 1, tzinfo=UTC)]
    for module in ("policy.policies", "db.database"):
        monkeypatch.setattr(f"dyme_service.{module}.now", lambda tx: clock[0])
    notices, texts = components.notices, [random_list(rng) for _ in range(6)]
    for _ in range(25):
        clock[0] += rng.choice([0, 0, 0, 1, 2]) * DAY
        if rng.random() < 0.3 and components.policies.current().scope.upcoming:
            components.releases.publish(MODEL, entries(components))
        now, before = clock[0], components.policies.current().scope.notices
        chosen, shown = rng.choice(before) if before else None, None
        if chosen and rng.random() < 0.1 * len(before):
            effect = notices.preview_withdrawal(chosen)
            notices.withdraw(chosen.id, OFFICER)
        else:
            date = rng.choice([None, None, now + DAY, now + 2 * DAY, now + 3 * DAY])
            given = {"effective_at": date, "replaces": chosen and rng.choice([None, chosen.id])}
            text, statuses = rng.choice(texts), components.concepts.statuses()
            try:
                shown = preview(components, text, **given)
            except DymeError as refusal:
                with pytest.raises(type(refusal)):
                    upload(components, text, **given)
                continue
            effect, notice = shown.effect, upload(components, text, **given)
            for fact in ("status", "repeated", "effective_at", "amends"):
                assert getattr(shown.notice, fact) == getattr(notice, fact)
            foretold, actual = statuses.after(shown), components.concepts.statuses()
            assert [*map(foretold.of, notice.hierarchy.values())] == [
                *map(actual.of, notice.hierarchy.values())
            ]
            for leaf in notice.hierarchy.leaves:
                if leaf.match != "context":
                    assert (leaf in shown.new) == (leaf.name not in matching(before, now))

        after = components.policies.current().scope.notices
        ended = {notice.id for notice in before} - {notice.id for notice in after}
        assert {notice.id for notice in effect.ended if notice.ended_at == now} == ended
        for date in (now + days * DAY for days in range(4)):
            named, implied = said(effect.losses, date)
            assert matching(before, date) - matching(after, date) <= implied
            starting = {r.text for r in effect.losses if (r.since or now) == date} & named
            assert not starting & matching(after, date)
        if shown and not notice.repeated:
            date = notice.effective_at
            named, implied = said(effect.gains, date)
            assert matching(after, date) - matching(before, date) <= implied
            assert not named & matching(before, date)
