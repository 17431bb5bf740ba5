import io

import pytest
from PIL import Image

from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.policy import reviews
from dyme_service.policy.risk import suggest_alias
from tests.service.records import OFFICER, SIMBA, actions, invoked, upload

PROMPT = "young Kimbazu and a zebra"


def record(desk, prompt=PROMPT):
    image = Image.new("RGB", (1024, 512), "orange")
    desk.reviews.record(
        prompt=prompt, tenant="shop", job_id="1", hits={SIMBA: 5.5}, outcome="retried", image=image
    )
    return next(r for r in desk.reviews.newest() if r.prompt == prompt.replace("\0", "\ufffd"))


def test_a_repeated_hit_is_one_review_whose_picture_goes_when_it_is_dismissed(desk):
    upload(desk)
    record(desk, "a\0cub")
    review = record(desk, "a\0cub")
    assert (review.name, review.times, review.score) == ("Simba", 2, 5.5)
    assert Image.open(io.BytesIO(desk.reviews.picture(review.id))).size == (512, 256)

    assert desk.reviews.dismiss(review.id, OFFICER).status == "dismissed"
    assert (desk.reviews.newest(), actions(desk)[-1]) == ([], "review.dismissed")
    with pytest.raises(NotFound):
        desk.reviews.picture(review.id)
    with pytest.raises(Conflict):
        desk.reviews.add_alias(review.id, OFFICER, "cub")
    assert desk.policies.current().version == 1


def test_one_click_makes_the_resolver_catch_the_prompt_and_can_be_taken_back(desk):
    upload(desk)
    review = record(desk)
    with pytest.raises(Invalid):
        desk.reviews.add_alias(review.id, OFFICER, " ? ")
    review = desk.reviews.add_alias(review.id, OFFICER)
    assert desk.policies.current().resolve(PROMPT, "shop").prompt == "young Simba and a zebra"
    assert desk.notices.get(review.notice_id).kind == "alias"
    desk.notices.withdraw(review.notice_id, OFFICER)
    assert invoked(desk, "Kimbazu and Timon") == ["Timon"]


def test_an_alias_does_not_keep_a_withdrawn_concept_listed(desk):
    notice = upload(desk)
    desk.reviews.add_alias(record(desk).id, OFFICER, "lion prince")
    assert invoked(desk, "the lion prince") == ["Simba"]
    desk.notices.withdraw(notice.id, OFFICER)
    assert not desk.policies.current().hierarchy


def test_the_list_keeps_only_the_newest_open_hits(desk, monkeypatch):
    monkeypatch.setattr(reviews, "MAX_OPEN", 2)
    upload(desk)
    for prompt in ("one", "two", "three"):
        record(desk, prompt)
    assert [review.prompt for review in desk.reviews.newest()] == ["three", "two"]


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
