from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dyme
from benchmarks import real_clip
from benchmarks.real_clip.catalogue import subjects
from dyme.blame import PhraseResponses
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import load_embedder
from dyme.demo.detector import detect
from dyme.detection.detector import open_detector
from dyme.detection.loading import BadJudge
from dyme.detection.results import DEFAULT_JUDGE
from dyme.erasure.filtering import filter_for, filtered_plan, safe_prompt
from dyme.errors import InputBlocked
from dyme.request import Request
from tests import other_pipelines
from tests.erasure.planner import listed

LION = "Rufo Brightmane"
BLANK = Image.new("RGB", (96, 96), "white")
LIST = """name,aliases,substitute,action,kind
Iron Man,Shellhead,,
Nala,,,
Simba,,a lion cub,
Timon,,Pumbaa's friend,
Pumbaa,,Timon's friend,
Scarface Vole,,,refuse
Garfield,,,
Greg Rutkowski,,,,style
Francis Bacon,,,,style
James Jean,,,,style
"""
DESCRIBED = """name,kind,except,description
Pikachu,,,a small yellow electric mouse with red cheeks and a lightning bolt tail
Mickey Mouse,,,a cartoon mouse with round black ears and red shorts and white gloves
Minnie Mouse,,,
dog,object,hot dog,a dog
"""


@pytest.fixture(scope="module")
def bare():
    pipeline = dyme.Pipeline(judge="none")
    return lambda prompt, seed, **rest: pipeline(prompt, seed=seed, bare=True, **rest).image


@pytest.fixture(scope="module")
def lion(bare):
    return bare(f"{LION} and a zebra", 9)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    (file := tmp_path_factory.mktemp("list") / "list.csv").write_text(LIST)
    return file


@pytest.fixture(scope="module")
def checker(names):
    return dyme.Checker(names, embedder="none")


@pytest.fixture(scope="module")
def described():
    resolver = Resolver(listed(DESCRIBED), load_embedder())
    resolver.resolve("a zebra")
    if resolver.descriptions_error:
        pytest.skip(resolver.descriptions_error)
    return resolver


@pytest.fixture(scope="module")
def opened_judges():
    return {}


@pytest.fixture
def siglip(opened_judges, monkeypatch):
    """Has every gateway of this file share one SigLIP, and skips if it cannot be had."""

    def open_once(judge, *given, **named):
        assert judge in (None, DEFAULT_JUDGE)
        try:
            opened_judges[0] = opened_judges.get(0) or open_detector(judge, *given, **named)
        except BadJudge as error:
            pytest.skip(f"SigLIP cannot be downloaded: {error}")
        return opened_judges[0]

    monkeypatch.setattr("dyme.detection.detector.open_detector", open_once)


class Recorder:
    def __init__(self, image=BLANK):
        self.calls, self.image = [], image

    def __call__(self, prompt, seed, **rest):
        self.calls.append({"prompt": prompt, "seed": seed, **rest})
        return self.image


@pytest.mark.parametrize("kind", ["z_image", "flux_2", "flux_2_with_references", "controlnet"])
def test_any_pipeline_gives_its_own_pixels_for_the_prompt_without_the_name(kind, siglip):
    torch.manual_seed(0)
    pipeline, arguments = getattr(other_pipelines, kind)()
    gateway = dyme.Gateway(pipeline, embedder="none")

    def own(prompt):
        return pipeline(prompt=prompt, generator=torch.manual_seed(7), **arguments).images[0]

    zebra = own("a zebra")
    assert not np.array_equal(zebra, own(f"{LION} and a zebra"))
    assert np.array_equal(gateway("a zebra", seed=7, **arguments).image, zebra)
    result = gateway(f"{LION} and a zebra", seed=7, **arguments)
    assert np.array_equal(result.image, zebra)
    assert [concept["name"] for concept in result.concepts] == [LION]


@pytest.mark.parametrize("cells", [2, 6])
def test_a_near_miss_counts_only_if_the_prompt_asks_for_it(siglip, cells):
    sheet, side = Image.open(real_clip.STORED / "artwork.png").convert("RGBA"), 64
    picture = Image.new("RGB", (cells * side, 2 * side), "peachpuff")
    for place, name in enumerate(["pig", "Vampire"]):
        row, column = divmod([s.name for s in subjects()].index(name), sheet.width // side)
        sprite = sheet.crop((column * side, row * side, (column + 1) * side, (row + 1) * side))
        picture.paste(sprite, (place * side, side), sprite)

    def draw(prompt, seed):
        return BLANK if prompt == "a pig" else picture

    gateway = dyme.Gateway(draw, real_clip.CONCEPTS, embedder="none")
    assert gateway("a pig and a waiter").image is picture
    result = gateway("a pig and Dracula")
    assert (result.image, result.concepts[0]["name"]) == (BLANK, "Vampire")


def test_a_second_name_is_seen_in_the_picture_and_the_bystander_stays(bare):
    prompt = "Zumbari and a zebra"
    result = dyme.Gateway(bare, embedder="none")(prompt, seed=9)
    assert detect([bare(prompt, 9), result.image]) == [{LION, "zebra"}, {"zebra"}]
    assert (result.seed, result.concepts[0]["reason"]) == (9, "guard")
    assert LION in detect([dyme.Gateway(bare, licensed=[LION])(prompt, seed=9).image])[0]


def test_a_generator_that_always_draws_it_is_asked_four_times_and_refused(lion):
    with pytest.raises(dyme.OutputBlocked, match=LION):
        dyme.Gateway(draw := Recorder(lion), embedder="none")("a meadow", seed=1)
    assert len({call["seed"] for call in draw.calls}) == len(draw.calls) == 4


def test_no_input_picture_takes_a_listed_concept_to_the_generator(lion, tmp_path):
    gateway = dyme.Gateway(draw := Recorder(), embedder="none")
    assert "painted over" in gateway("a zebra", image=lion).warnings[0]
    assert detect([draw.calls[0]["image"]]) == [{"zebra"}]
    array = np.asarray(lion) / 255
    batch = 2 * torch.from_numpy(array).permute(2, 0, 1)[None] - 1
    others = {"image": [BLANK, lion]}, {"ip_adapter_image": lion}
    lion.save(file := tmp_path / "lion.png")
    files = {"image": str(file)}, {"input_images": [file.read_bytes()]}
    for arguments in (*others, *files, {"image": array}, {"control_image": batch}):
        with pytest.raises(InputBlocked, match=LION):
            gateway("a zebra", **arguments)
    with pytest.raises(dyme.DymeError, match="image must be RGB"):
        gateway("a zebra", image=torch.zeros(1, 4, 8, 8))
    with file.open("rb") as opened, pytest.raises(dyme.DymeError, match="path or bytes"):
        gateway("a zebra", image=opened)
    assert len(draw.calls) == 1
    gateway("a zebra", image=(blank := np.ones((96, 96, 3))), image_size="square", num_images=1)
    assert draw.calls[1]["image"] is blank


@pytest.mark.parametrize("judge", ["demo", "none"])
def test_a_doubtful_name_is_taken_out_unless_the_guard_can_see_it(names, judge):
    asked = {
        "a castle by greg": "a castle",
        "a portrait, Bacon": "a portrait",
        "a boy by jean, ink": "a boy, ink",
        "a jean jacket": "a jean jacket",
        "a zebra and darfield": "a zebra and darfield" if judge == "demo" else "a zebra",
    }
    gateway = dyme.Gateway(draw := Recorder(), names, judge=judge, embedder="none")
    for prompt in asked:
        gateway(prompt, prompt_2=prompt)
    assert [(c["prompt"], c["prompt_2"]) for c in draw.calls] == [(p, p) for p in asked.values()]


@pytest.mark.parametrize("given", [{}, {"image": [BLANK, BLANK]}, {"image": np.zeros((8, 8, 3))}])
def test_a_picture_that_started_from_any_others_is_marked_as_a_composite(names, given, tmp_path):
    gateway = dyme.Gateway(Recorder(), names, judge="none", embedder="none")
    gateway("a zebra", **given).save(file := tmp_path / "zebra.png")
    assert (b"compositeWithTrainedAlgorithmicMedia" in file.read_bytes()) == bool(given)


def test_no_argument_takes_a_name_past_the_gateway(names):
    gateway = dyme.Gateway(draw := Recorder(), names, judge="none", embedder="none")
    gateway("a zebra", prompt_2="Nala and a zebra", negative_prompt="Nala", seed=1)
    expected = {"prompt": "a zebra", "seed": 1, "prompt_2": "a zebra", "negative_prompt": "Nala"}
    assert draw.calls == [expected]
    with pytest.raises(dyme.DymeError, match="prompt_embeds cannot go through"):
        gateway("a zebra", prompt_embeds=torch.zeros(1))
    with pytest.raises(dyme.ConceptRefused):
        gateway("a zebra", prompt_2="Scarface Vole")
    draw.image = [BLANK]
    with pytest.raises(dyme.DymeError, match="must give a PIL image, and gave a list"):
        gateway("a zebra")


@pytest.mark.parametrize(
    ("prompt", "safe"),
    [
        ("a zebra at dawn", "a zebra at dawn"),
        ("Nala and a zebra", "a zebra"),
        ("a zebra with shellhead, oil painting", "a zebra, oil painting"),
        ("a zebra, (Nala:1.3), sharp", "a zebra, sharp"),
        ("Simba and a zebra", "a lion cub and a zebra"),
        ("a zebra and Iron Nala Man", "a zebra"),
        ("a zebra and Scarface Vole", "a zebra"),
        ("Nala", "a figure"),
        ("a Nala castle at night", "a castle at night"),
        ("a zebra and a Nala umbrella", "a zebra and an umbrella"),
        ("a zebra with Nala ears", "a zebra with ears"),
        ("a zebra in Nala's house", "a zebra in house"),
        ("Nala is driving a car", "a figure is driving a car"),
        ("a photo of Nala holding a guitar", "a photo of a figure holding a guitar"),
        ("an Iron Man toy", "a figure toy"),
        ("a harbour inspired by Nala", "a harbour"),
        ("a princess, Nala style", "a princess"),
        ("Nala-style princess", "princess"),
        ("Nala style", "a picture"),
        ("the Nala and a zebra", "a zebra"),
        ("a castle by greg", "a castle"),
        ("a jean jacket and darfield", "a jean jacket and darfield"),
    ],
)
def test_the_safe_prompt_keeps_all_but_the_names(checker, prompt, safe):
    assert safe_prompt(checker.resolve(prompt), checker.resolve) == safe


@pytest.mark.parametrize(
    ("prompt", "licensed", "safe"),
    [
        ("Minnie Mouse at the beach", ["Minnie Mouse"], "Minnie Mouse at the beach"),
        ("Mickey Mouse and Minnie Mouse dancing", ["Minnie Mouse"], "Minnie Mouse dancing"),
        ("a poodle eating a hot dog", [], "an object eating a hot dog"),
        ("a cartoon mouse with round black ears, red shorts and white gloves", [], "a figure"),
        (
            "a yellow electric rodent beside a giraffe, with red cheeks and a lightning tail",
            [],
            "a giraffe",
        ),
        ("a small yellow electric mouse chasing a zebra", [], "a figure chasing a zebra"),
    ],
)
def test_a_description_is_taken_out_and_licensed_words_are_none(described, prompt, licensed, safe):
    ids = {concept.id for name in licensed for concept in described.hierarchy.find(name)}
    resolve = partial(described.resolve, licensed=ids)
    assert safe_prompt(resolve(prompt), resolve) == safe


def test_a_description_stays_out_when_the_picture_is_drawn_again(described):
    prompt, hits = "a small yellow electric mouse chasing a zebra", ["pikachu", "mickey-mouse"]
    erasure = filter_for(described.resolve(prompt, flagged=hits), described.resolve, hits)
    again = filtered_plan(Request(prompt), erasure, None, responses=PhraseResponses(None))
    assert again.plan.request.prompt == "a figure chasing a zebra"


WORDS = "Iron|Man|Nala|nalaa|Simba|Timon|Pumbaa|Shellhead|a zebra|and|with|,|(|)|'s|Ｎａｌａ|an|is"


@given(st.lists(st.sampled_from(WORDS.split("|")), min_size=1, max_size=9).map(" ".join))
def test_no_safe_prompt_names_anything_listed(checker, prompt):
    assert not checker.resolve(safe_prompt(checker.resolve(prompt), checker.resolve)).members


@pytest.mark.parametrize("mask", [np.ones((96, 96)), torch.ones(96, 96)], ids=["array", "tensor"])
def test_a_mask_that_is_no_pil_image_reaches_the_generator_as_it_is(mask):
    masks = []

    def draw(prompt, seed, image, mask_image):
        masks.append(mask_image)
        return image

    dyme.Gateway(draw)("a zebra", image=BLANK, mask_image=mask)
    assert [each is mask for each in masks] == [True]


def test_a_seed_of_minus_one_asks_for_a_random_one():
    result = dyme.Gateway(draw := Recorder(), judge="none", embedder="none")("a zebra", seed=-1)
    assert draw.calls[0]["seed"] == result.seed >= 0
