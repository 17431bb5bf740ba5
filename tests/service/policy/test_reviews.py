import io

import pytest
from PIL import Image

from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.policy import reviews
from dyme_service.policy.risk import suggest_alias
from tests.service.records import OFFICER, SIMBA, actions, invoked, upload

PROMPT = "young Kimbazu and a zebra"


def record(components, prompt=PROMPT):
    image = Image.new("RGB", (1024, 512), "orange")
    components.reviews.record(
        prompt=prompt, tenant="shop", job_id="1", hits={SIMBA: 5.5}, outcome="retried", image=image
    )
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


def test_the_list_keeps_only_the_newest_open_hits(components, monkeypatch):
    monkeypatch.setattr(reviews, "MAX_OPEN", 2)
    upload(components)
    for prompt in ("one", "two", "three"):
        record(components, prompt)
    assert [review.prompt for review in components.reviews.newest()] == ["three", "two"]


@pytest.mark.parametrize(
    ("prompt", "alias"),
    [
        ("a photo of Kimbazu Zorvath at dawn", "Kimbazu Zorvath"),
        ("a lion cub who would be king", "a lion cub who would be king"),
        ("a lion " * 50, None),
        ("", None),
    ],
)
def test_the_suggested_alias_is_never_an_everyday_word_out_of_its_prompt(prompt, alias):
    assert suggest_alias(prompt) == alias
