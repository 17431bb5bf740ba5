import math
import random

import pytest
import torch
from PIL import Image

import dyme
from dyme.concepts.lists import read_list_file
from dyme.judge.hit import Box
from dyme.judge.matcher import DEFAULT_MATCHER
from dyme.judge.matcher.matcher import matcher_for
from dyme.judge.matcher.regions import WHOLE, framed, hottest, overlap
from dyme.judge.matcher.templates import SHARE, Template, calibrated
from tests.references import LION, ZEBRA, sprite


@pytest.fixture
def list_file(tmp_path):
    text = b"name,pictures,action\nQuillon,q.png,refuse\nVarnak,v.png,"
    for name, data in {"list.csv": text, "q.png": ZEBRA, "v.png": LION}.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path / "list.csv"


def test_the_hottest_rectangle_is_found_and_framed_for_any_shape():
    rng = random.Random(0)
    for _ in range(20):
        across, down = rng.randint(8, 30), rng.randint(8, 30)
        left, top = rng.randrange(across - 4), rng.randrange(down - 4)
        right, bottom = left + rng.randint(1, 4), top + rng.randint(1, 4)
        heat, size = torch.zeros(down, across), (10 * across, 10 * down)
        heat[top:bottom, left:right] = 1
        box = hottest(heat, size, WHOLE)
        assert box == pytest.approx([10 * edge for edge in (left, top, right, bottom)], abs=1)
        frame = framed(box, size)
        assert frame.left >= 0 <= frame.top and frame.right <= size[0] and frame.bottom <= size[1]
        assert overlap(frame, box) > 0.15


def test_references_that_agree_raise_the_threshold_and_copies_or_an_odd_one_do_not():
    def share(*angles):
        features = [torch.tensor([math.cos(angle), math.sin(angle)]) for angle in angles]
        references = [[Template(f, f[None], torch.zeros(1, 3), False)] for f in features]
        (found,) = {each.share for each in calibrated(references)}
        return found

    assert share(0, 0.7) == share(0, 0, 0.7, 0.7) == pytest.approx((SHARE + 0.765) / 2, abs=0.01)
    assert share(0) == share(0, 0.01) == share(0, 0.7, 2.5) == SHARE


def test_a_subject_is_found_at_the_end_of_a_wide_picture_and_nothing_in_a_dot(list_file):
    listed, wide = read_list_file(list_file), Image.new("RGB", (192, 96), (205, 230, 250))
    for name, place in [("Rufo Brightmane", (155, 57)), ("cactus", (20, 9))]:
        wide.paste(sprite(name), place, sprite(name))
    matcher = matcher_for(listed, DEFAULT_MATCHER, torch.device("cpu"))
    found, dot = matcher.hits([wide, Image.new("L", (1, 1))], listed.hierarchy.guarded)
    assert (list(found), dot) == (["varnak"], {})
    assert overlap(found["varnak"].box, Box(155, 57, 187, 89)) > 0.5


def test_a_pipeline_guards_by_the_pictures_beside_its_list_with_no_judge(list_file):
    with pytest.raises(dyme.ConceptRefused, match='The image showed "Quillon"'):
        dyme.Pipeline("demo", list_file, judge="none")("a zebra", seed=9)
    with pytest.warns(UserWarning, match="pictures are not used"):
        matcher_for(read_list_file(list_file), "none", torch.device("cpu"))
