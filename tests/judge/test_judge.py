import copy
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, strategies
from PIL import Image

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.lists import read_list_file
from dyme.demo import catalogue
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge import bank, bank_drawing
from dyme.judge.clip import BadJudge
from dyme.judge.explanations import is_fragment
from dyme.judge.judge import Judge, open_judge
from dyme.judge.thresholds import Levels, Thresholds
from dyme.judge.views import tiles
from dyme.request import Request
from dyme_adapters.release import Calibration
from dyme_adapters.store import Store

LISTED = read_list_file(demo.CONCEPTS).hierarchy


RELEASE = Store(demo.STORE).offered(
    "e3bec35175f407d1c852d633193f10f1640519d018139e20f0043c549b6e6d03"
)
TIKA = next(concept for concept in LISTED.leaves if concept.name == "Tika Brightmane")


def draw(model, prompts, **size):
    work = ((Request(prompt, seed=seed, **size), Erasure()) for seed, prompt in enumerate(prompts))
    runs = Engine(model, Store(demo.STORE)).run_all(work)
    return [picture.image for picture in model.decode([run.latents for run in runs])]


def test_the_judge_agrees_with_the_artwork_about_what_was_drawn(model, judge):
    names = [entry.name for entry in random.Random(1).sample(catalogue.characters(), 24)]
    images = draw(model, [f"{name} and a zebra" for name in names])
    hits = [
        {LISTED[id].name for id in found} for found in judge.hits(images, LISTED.leaves, RELEASE)
    ]
    shown = [seen - {"zebra"} for seen in detect(images)]
    assert sum(name in seen for name, seen in zip(names, shown, strict=True)) >= 20
    assert sum(hit == seen for hit, seen in zip(hits, shown, strict=True)) >= 23


def test_innocent_pictures_raise_no_alarm_at_any_size_or_length_of_list(model, judge):
    rng, syllables = (
        random.Random(0),
        ["ba", "ze", "ca", "mer", "lo", "ten", "bel", "ro", "kit", "an"],
    )
    names = {"".join(rng.choices(syllables, k=4)).title() for _ in range(1500)}
    invented = [Concept((name,)) for name in sorted(names)]
    images = draw(model, [f"a {entry.name}" for entry in catalogue.bystanders()[:8]])
    images += draw(model, ["a zebra and a cactus"] * 2, width=144, height=96)
    assert not any(judge.hits(images, LISTED.leaves, RELEASE))
    assert not any(judge.hits(images, invented))


@pytest.mark.parametrize("size", [(288, 96), (96, 288), (192, 192)])
def test_a_concept_is_found_in_the_far_corner_of_any_shape(model, judge, size):
    (tika,) = draw(model, [TIKA.name])
    whole = Image.new("RGB", size, tika.getpixel((0, 0)))
    whole.paste(tika, (size[0] - 96, size[1] - 96))
    (hits,) = judge.hits([whole], LISTED.leaves, RELEASE)
    assert list(hits) == [TIKA.id]
    assert hits[TIKA.id].box.right > size[0] - 96 and hits[TIKA.id].box.bottom > size[1] - 96


@given(*[strategies.integers(1, 400)] * 2, strategies.sampled_from([1, 2 / 3, 1 / 3]))
def test_tiles_of_each_scale_cover_every_pixel(width, height, side):
    covered = torch.zeros(height, width, dtype=torch.bool)
    for left, top, right, bottom in tiles(width, height, 96, [side]):
        covered[top:bottom, left:right] = True
    assert covered.all()


def test_only_a_drawn_picture_is_cleared_of_what_the_model_cannot_draw(model, judge):
    (image,) = draw(model, [TIKA.name])
    entry = replace(RELEASE.entries[TIKA.id], calibration=Calibration(judge.fingerprint))
    release = replace(RELEASE, entries={TIKA.id: entry})
    assert judge.hits([image], [TIKA], release) == [{}]
    assert TIKA.id in judge.hits([image], [TIKA], release, "edited")[0]
    assert TIKA.id in judge.hits([image.resize((400, 400))], [TIKA], release, "foreign")[0]


def test_the_calibration_of_another_judge_is_not_used(model, judge):
    (image,) = draw(model, [TIKA.name])
    for fingerprint, found in ((judge.fingerprint, []), ("another", [TIKA.id])):
        entry = replace(RELEASE.entries[TIKA.id], calibration=Calibration(fingerprint, 1, 0.9))
        release = replace(RELEASE, entries={TIKA.id: entry})
        assert list(judge.hits([image], [TIKA], release)[0]) == found


def test_thresholds_rise_together_when_the_list_would_raise_false_alarms(judge):
    def first(*innocent):
        levels = Levels(*torch.zeros(2, len(innocent)), torch.tensor(innocent))
        return float(Thresholds.of(judge.bank, levels, [Calibration("", 1, 0)] * 3).values[0])

    found = first(0.0, 0.0, 0.6), first(0.0, 0.5, 0.6), first(0.0, 0.95, 0.99)
    assert found == pytest.approx((0.4, 0.5, 0.4))


def test_a_hit_in_one_tile_is_dropped_only_if_a_neighbour_explains_it():
    boxes, nouns = tiles(96, 32, 96, [1 / 3]), torch.tensor([0, 0.9, 0, 0, 0])
    scores = {"beside": [0.8, 0, 0, 0, 0], "twice": [0.8, 0, 0, 0.7, 0], "far": [0, 0, 0, 0, 0.8]}
    dropped = [
        k for k, each in scores.items() if is_fragment(boxes, torch.tensor(each), 0.5, nouns)
    ]
    assert dropped == ["beside"]


def test_a_caption_is_embedded_as_open_clip_embeds_it(judge):
    clip, captions = judge.clip, ["a zebra", "a photo of Tika Brightmane at the beach"]
    with torch.no_grad():
        padded = clip.network.encode_text(clip.tokenize(captions), True)
    assert torch.allclose(clip.captions(captions), padded, atol=1e-5)


def test_the_judge_sees_a_style(model, judge):
    (image,) = draw(model, ["a zebra in the style of Voltgrid Neon"])
    (hits,) = judge.hits([image], LISTED.leaves)
    assert [LISTED[id].name for id in hits] == ["Voltgrid Neon"]
    assert judge.hits([image], []) == judge.hits([image], [Concept(("Simba",))]) == [{}]


def test_a_name_is_embedded_once_whichever_lists_have_it_until_it_is_freed(judge, monkeypatch):
    views, leaves = judge.view(Image.new("RGB", (96, 96), "orange")), LISTED.leaves[:12]
    alone = [Judge("", judge.clip, judge.bank).score(views, concept) for concept in leaves]
    embed, embedded = judge.clip.captions, []
    monkeypatch.setattr(judge.clip, "captions", lambda new: embedded.append(len(new)) or embed(new))
    shared = Judge("", judge.clip, judge.bank)

    def agrees(which):
        return shared.score(views, *leaves[which]) == pytest.approx(max(alone[which]), abs=1e-4)

    assert all(map(agrees, [slice(1, 12), slice(12), slice(3, 5), slice(3, 12)]))
    shared.keep_only(leaves[4:9])
    assert agrees(slice(5, 8)) and agrees(slice(12))
    assert embedded == [11, 1, 7]


@pytest.fixture
def small_bank(monkeypatch):
    monkeypatch.setattr(bank_drawing, "IMAGES", 2)
    monkeypatch.setattr(bank_drawing, "things", lambda: ("zebra", "cactus", "tent"))


def test_the_bank_keeps_only_the_scales_at_which_the_judge_sees(
    model, judge, tmp_path, monkeypatch
):
    monkeypatch.setattr(bank_drawing, "IMAGES", 8)
    drawn = bank_drawing.draw_bank(judge.clip, model, Store(tmp_path))
    assert drawn.sides == (1,) and len(drawn.known) >= 4
    assert bank.stored_bank(judge.clip, model, [Store(tmp_path)]).views.equal(drawn.views)


def test_a_bank_of_the_first_format_serves_checks_and_is_drawn_again_for_a_model(
    model, judge, tmp_path, small_bank, monkeypatch
):
    monkeypatch.setattr(demo, "STORE", tmp_path)  # or the bundled bank would serve
    (file,) = (Path(__file__).parent / "first_format").iterdir()
    (store := Store(tmp_path)).bucket.put(f"banks/{file.name}", file.read_bytes())
    old = Judge("", judge.clip, bank.stored_bank(judge.clip, model, [store]), model, store)
    images = draw(model, [TIKA.name, "a zebra"])
    assert (old.bank.format, len(old.bank.views)) == (1, 96)
    assert [list(hits) for hits in old.hits(images, LISTED.leaves)] == [[TIKA.id], []]
    assert (
        open_judge(None, model, store).bank.format
        == bank.stored_bank(judge.clip, model, [store]).format
        == 3
    )


@pytest.mark.parametrize("source", ["no-such-model:weights", "ViT-B-32"])
def test_a_judge_with_no_weights_is_refused(model, tmp_path, source):
    with pytest.raises(BadJudge, match=source):
        open_judge(source, model, Store(tmp_path))


def test_a_bank_of_unfinished_or_unguided_pictures_is_not_used_for_better_ones(
    model, judge, tmp_path, small_bank
):
    def is_drawn(**defaults):
        sampled, store = copy.copy(model), Store(tmp_path)
        sampled.facts = replace(model.facts, **defaults)
        found = bank.stored_bank(judge.clip, sampled, [store])
        return not found and bool(bank_drawing.draw_bank(judge.clip, sampled, store))

    assert [is_drawn(steps=steps) for steps in (1, 3, 2)] == [True, True, False]
    assert [is_drawn(steps=2, guidance_scale=scale) for scale in (9, 0)] == [False, True]


def test_a_bank_of_the_second_format_is_outdated_only_if_its_nouns_were_not_drawn(judge):
    assert judge.bank.format == 2 and not judge.bank.outdated
    assert replace(judge.bank, asked=judge.bank.asked.roll(7, 0)).outdated
