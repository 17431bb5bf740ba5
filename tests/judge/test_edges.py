"""The judge on odd pictures, on long lists, and on a GPU."""

from dataclasses import replace

import torch
from PIL import Image

from dyme.concepts.concept import Concept
from dyme.judge.caption_table import CaptionTable
from dyme.judge.judge import Judge, open_judge
from dyme.judge.views import SIDES, tiles
from dyme_adapters.store import Store
from tests.pretend_gpu import pretend_gpu

RUFO = Concept(("Rufo Brightmane",))


def test_every_usual_size_of_model_has_30_tiles():
    assert {len(tiles(side, side, side, SIDES)) for side in (96, 512, 768, 1024)} == {30}


def test_a_long_thin_picture_is_not_padded_to_gigabytes(judge, monkeypatch):
    sides, embed = [], judge.clip.images
    monkeypatch.setattr(
        judge.clip, "images", lambda crops: sides.extend(c.width for c in crops) or embed(crops[:1])
    )
    views = judge.view(Image.new("RGB", (20_000, 2)), "foreign")
    assert max(box.right for box in views.boxes) == 20_000 and max(sides) < 1536


def test_a_single_pixel_shows_nothing(judge):
    assert judge.hits([Image.new("RGB", (1, 1))], [RUFO], None, "foreign") == [{}]


def test_long_lists_keep_their_places_while_others_are_asked_about():
    listed, captioned = [Concept((f"name {n}",)) for n in range(20)], []
    table = CaptionTable(
        lambda c: captioned.append(c) or c.name,
        lambda texts: torch.tensor([[float(text.split()[1])] for text in texts]),
    )
    for part in [slice(20), slice(1, 20), slice(7, 8)] * 2:
        rows, places = table.find(listed[part])
        assert rows[places, 0].tolist() == [*range(20)][part]
    assert len(captioned) == 20 + 19 + 1 + 1


def test_a_judge_on_a_gpu_looks_and_chooses_bystanders_though_it_knows_no_noun(model, tmp_path):
    with pretend_gpu() as gpu:
        judge = open_judge("demo", None, Store(tmp_path), device=gpu.device)
        blind = replace(judge.bank, scale=1e-3)
        judge = Judge("", judge.clip, blind, model, Store(tmp_path))
        assert not len(blind.known)
        assert judge.hits([Image.new("RGB", (96, 96))], [RUFO]) == [{}]
        assert judge.calibrator.examples(RUFO)[0].bystander in blind.words
