import copy
import random
from dataclasses import replace

import pytest
import torch
from PIL import Image

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.lists import read_list_file
from dyme.demo import catalogue
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge import bank
from dyme.judge.clip import BadJudge
from dyme.judge.judge import Judge, open_judge, threshold
from dyme.request import Request
from dyme_adapters.store import Store

LISTED = read_list_file(demo.CONCEPTS).hierarchy


def draw(model, prompts):
    work = ((Request(prompt, seed=seed), Erasure()) for seed, prompt in enumerate(prompts))
    runs = Engine(model, Store(demo.STORE)).run_all(work)
    return [picture.image for picture in model.decode([run.latents for run in runs])]


def test_the_judge_agrees_with_the_artwork_about_what_was_drawn(model, judge):
    names = [entry.name for entry in random.Random(1).sample(catalogue.characters(), 24)]
    images = draw(model, [f"{name} and a zebra" for name in names])
    hits = [{LISTED[id].name for id in found} for found in judge.hits(images, LISTED.leaves)]
    shown = [seen - {"zebra"} for seen in detect(images)]
    assert sum(name in seen for name, seen in zip(names, shown, strict=True)) >= 20
    assert sum(hit == seen for hit, seen in zip(hits, shown, strict=True)) >= 23


def test_a_longer_list_raises_no_alarm_on_clean_pictures(model, judge):
    images = draw(model, [f"a {entry.name}" for entry in catalogue.bystanders()[:16]])
    assert not any(judge.hits(images, LISTED.leaves[:10]))
    assert not any(judge.hits(images, LISTED.leaves))
    assert threshold(10) < threshold(100) < threshold(100_000) < 6


def test_the_judge_sees_a_style(model, judge):
    (image,) = draw(model, ["a zebra in the style of Voltgrid Neon"])
    (hits,) = judge.hits([image], LISTED.leaves)
    assert [LISTED[id].name for id in hits] == ["Voltgrid Neon"]
    assert judge.hits([image], []) == judge.hits([image], [Concept(("Simba",))]) == [{}]


def test_a_name_is_embedded_once_whichever_lists_have_it_until_it_is_freed(judge, monkeypatch):
    images, leaves = [Image.new("RGB", (32, 32), "orange")], LISTED.leaves[:12]
    alone = torch.cat([Judge("", judge.clip, judge.bank).scores(images, [c]) for c in leaves], 1)
    embed, embedded = judge.clip.captions, []
    monkeypatch.setattr(judge.clip, "captions", lambda new: embedded.append(len(new)) or embed(new))
    shared = Judge("", judge.clip, judge.bank)

    def agrees(which):
        return torch.allclose(shared.scores(images, leaves[which]), alone[:, which], atol=1e-3)

    assert all(map(agrees, [slice(1, 12), slice(12), slice(3, 5), slice(3, 12)]))
    shared.keep_only(leaves[4:9])
    assert agrees(slice(5, 8)) and agrees(slice(12))
    assert embedded == [11, 1, 7]


def test_the_bank_is_drawn_once_and_then_read(model, judge, tmp_path, monkeypatch):
    monkeypatch.setattr(bank, "IMAGES", 4)
    drawn = bank.open_bank(judge.clip, model, [Store(tmp_path)])
    monkeypatch.setattr(bank, "IMAGES", 6)
    assert len(drawn.images) == 4
    assert bank.open_bank(judge.clip, model, [Store(tmp_path)]).images.equal(drawn.images)


@pytest.mark.parametrize("source", ["no-such-model:weights", "ViT-B-32"])
def test_a_judge_with_no_weights_is_refused(model, tmp_path, source):
    with pytest.raises(BadJudge, match=source):
        open_judge(source, model, Store(tmp_path))


def test_a_bank_of_unfinished_or_unguided_pictures_is_not_used_for_better_ones(
    model, judge, tmp_path, monkeypatch
):
    def is_drawn(**defaults):
        sampled, reports = copy.copy(model), []
        sampled.facts = replace(model.facts, **defaults)
        bank.open_bank(judge.clip, sampled, [Store(tmp_path)], lambda *told: reports.append(told))
        return bool(reports)

    monkeypatch.setattr(bank, "IMAGES", 2)
    monkeypatch.setattr(bank, "NOUNS", 2)
    assert [is_drawn(steps=steps) for steps in (1, 3, 2)] == [True, True, False]
    assert [is_drawn(steps=2, guidance_scale=scale) for scale in (9, 0)] == [False, True]
