import io

import pytest
from PIL import Image

from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.policy.reviews import recording
from dyme_service.policy.reviews.service import Reviews
from tests.judges import embedding
from tests.service.records import KING, OFFICER, SIMBA, actions, components_at, invoked, upload

PROMPT = "young Kimbazu and a zebra"


def record(components, prompt=PROMPT, words="Kimbazu", tenant="shop", colour="orange"):
    seen = {"hits": {SIMBA: 5.5}, "words": {SIMBA: words}, "outcome": "retried"}
    seen["image"] = Image.new("RGB", (1024, 512), colour)
    seen |= {"flagged": {SIMBA: embedding(len(prompt))}}
    components.reviews.record(prompt=prompt, tenant=tenant, job_id="1", **seen)
    return next(
        r for r in components.reviews.newest() if r.prompt == prompt.replace("\0", "\ufffd")
    )


def test_a_repeated_hit_is_one_review_whose_picture_goes_when_it_is_dismissed(components):
    upload(components)
    record(components, "a\0cub")
    review = record(components, "a\0cub")
    assert (review.name, review.times, review.score) == ("Simba", 2, 5.5)
    assert Image.open(io.BytesIO(components.reviews.picture(review.id))).size == (512, 256)

    assert components.reviews.dismiss(review.id, OFFICER).status == "dismissed"
    assert (components.reviews.newest(), actions(components)[-1]) == ([], "review.dismissed")
    with pytest.raises(NotFound):
        components.reviews.picture(review.id)
    with pytest.raises(Conflict):
        components.reviews.add_alias(review.id, OFFICER, "cub")
    assert components.policies.current().version == 1


def test_one_click_makes_the_resolver_catch_the_prompt_and_can_be_taken_back(components):
    upload(components)
    review = record(components)
    with pytest.raises(Invalid):
        components.reviews.add_alias(review.id, OFFICER, " ? ")
    review = components.reviews.add_alias(review.id, OFFICER)
    assert components.policies.current().resolve(PROMPT, "shop").prompt == "young Simba and a zebra"
    assert components.notices.get(review.notice_id).kind == "alias"
    components.notices.withdraw(review.notice_id, OFFICER)
    assert invoked(components, "Kimbazu and Timon") == ["Timon"]


def test_an_alias_does_not_keep_a_withdrawn_concept_listed(components):
    notice = upload(components)
    components.reviews.add_alias(record(components).id, OFFICER, "lion prince")
    assert invoked(components, "the lion prince") == ["Simba"]
    components.notices.withdraw(notice.id, OFFICER)
    assert not components.policies.current().hierarchy


def test_a_repeat_leaves_the_picture_that_an_officer_may_be_deciding_on(components):
    upload(components)
    shown = components.reviews.picture(record(components).id)
    assert components.reviews.picture(record(components, colour="blue").id) == shown


def test_the_list_keeps_only_each_tenants_newest_open_hits(components, monkeypatch):
    monkeypatch.setattr(recording, "MAX_OPEN_REVIEWS", 2)
    upload(components)
    record(components, "quiet", tenant="other")
    for prompt in ("one", "two", "three"):
        record(components, prompt)
    assert [review.prompt for review in components.reviews.newest()] == ["three", "two", "quiet"]


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """A process with several characters in force, one of them licensed. No test changes that."""
    folder = tmp_path_factory.mktemp("listed")
    components = components_at(f"sqlite:///{folder / 'dyme.db'}", folder / "store")
    upload(components, f"{KING}Disney,The Little Mermaid,Prince Eric\nDisney,Tarzan,Kala Zuko\n")
    components.licences.grant("shop", "Prince Eric", OFFICER)
    yield components
    components.database.close()


@pytest.mark.parametrize(
    ("prompt", "words", "alias"),
    [
        ("a photo of Kimbazu Zorvath at dawn", "of Kimbazu Zorvath at", "Kimbazu Zorvath"),
        ("the jungle cub, artstation", "jungle cub, artstation", "jungle cub"),
        ("Kimbazu, with no adapter to ask", "", None),
        ("jungle cub", "jungle cub", None),
        ("a lion cub who would be king at dawn", "lion cub who would be king", None),
        ("a cub, trending on artstation", "trending on artstation", None),
        ("a red kite", "kite", None),
        ("Timon's friend", "Timon's", None),
        ("a friend of young Timon", "young Timon", None),
        ("Simba at dawn", "Simba", None),
    ],
)
def test_only_new_and_safe_words_that_drew_the_concept_are_suggested(listed, prompt, words, alias):
    assert record(listed, prompt, words).alias == alias


@pytest.mark.parametrize(
    ("alias", "reason"),
    [
        ("a", "names nothing"),
        ("Of The", "names nothing"),
        ("unreal engine", "names nothing"),
        ("TIMON", 'already names "Timon"'),
        ("Timons", 'already names "Timon"'),
        ("the lion king", 'already names "The Lion King"'),
    ],
)
def test_a_plainly_harmful_alias_is_refused_whatever_is_accepted(listed, alias, reason):
    review = record(listed)
    with pytest.raises(Invalid, match=reason):
        listed.reviews.preview_alias(review.id, alias)
    with pytest.raises(Invalid, match=reason):
        listed.reviews.add_alias(review.id, OFFICER, alias, accept_risks=True)


def test_an_alias_is_previewed_with_the_prompts_concepts_and_licences_that_it_would_touch(listed):
    prompts = ["a frog prince", "a frog prince", "Simba the prince", "a zebra"]
    previews = Reviews(listed.policies, listed.licences, lambda _: prompts, set)
    review, version = record(listed, "the prince at dawn"), listed.policies.current().version
    preview = previews.preview_alias(review.id, "prince")
    reach = preview.recent_prompts
    assert (reach.checked, reach.matched, reach.examples) == (4, 2, ("a frog prince",))
    assert [concept.name for concept in preview.touched] == ["Prince Eric"]
    assert [licence.tenant for licence in preview.licences] == ["shop"]
    assert (len(preview.risky), preview.needs_consent, preview.matches_prompt) == (2, True, True)

    harmless = previews.preview_alias(review.id, "Kimbazu")
    assert (harmless.risky, harmless.touched, harmless.matches_prompt) == ((), (), False)
    assert listed.policies.current().version == version


def test_an_everyday_word_is_added_only_in_context_or_with_its_risks_accepted(components):
    upload(components)
    with pytest.raises(Invalid, match="everyday"):
        components.reviews.add_alias(record(components).id, OFFICER, "kite")
    components.reviews.add_alias(record(components).id, OFFICER, "kite", context=True)
    assert invoked(components, "a kite") == []
    assert invoked(components, "a kite and Timon") == ["Simba", "Timon"]
    components.reviews.add_alias(record(components).id, OFFICER, "kite", accept_risks=True)
    assert invoked(components, "a kite") == ["Simba"]
