"""The main job on OpenAI's real CLIP, as the model's text encoder and as its judge.

To be quick, the bank and the retain set have a tenth of their nouns, the rare ones among them.
"""

import json

import pytest
import torch
from typer.testing import CliRunner

from benchmarks.real_clip import CONCEPTS, second_names
from benchmarks.real_clip.assemble import assemble
from benchmarks.real_clip.catalogue import detect
from dyme import bank
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.nouns import common_nouns, things
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.planning import CONFIRMING_RESPONSE, PlanSettings
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_cli.main import app
from dyme_training.recipes import retain
from dyme_training.recipes.instant import instant
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer
from tests.service.calls import generate, pictures, upload
from tests.service.programs import wait_for
from tests.service.server import Server

DRAWN = {"steps": None, "width": None, "height": None}
CLIP = "ViT-B-32-quickgelu:openai"
JACK = Concept(("Jack-o'-lantern",))
SEEN = ("zebra", "cactus", "guitar", "mushroom", "elephant", "umbrella", "television", "orange")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    try:
        return assemble(tmp_path_factory.mktemp("real-clip"))
    except OSError as error:
        pytest.skip(f"OpenAI's CLIP cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def model(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retain, "common_nouns", lambda: common_nouns()[::10])
        patch.setattr(retain, "RETAIN_PROMPTS", 32)
        yield load_model(str(folder))


@pytest.fixture(scope="module")
def judge(model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bank, "PICTURES", 32)
        patch.setattr(bank, "vocabulary", lambda _: [*dict.fromkeys(things()[::10] + SEEN)])
        yield bank.open_judge(CLIP, model, Store(tmp_path_factory.mktemp("bank")))


@pytest.fixture(scope="module")
def server(model, judge, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with Server(("generate", "train"), model, judge, data=data, recipe="instant") as server:
        notice = upload(server.admin, JACK.name, header="character")
        refused = generate(server.admin, JACK.name, **DRAWN)
        assert refused.json()["error"]["code"] == "concept_blocked"
        path = f"/concepts/{notice['concepts'][0]['id']}"
        server.adapter = wait_for(lambda: server.admin.get(path).json()["adapter"], "an adapter")
        yield server


def test_a_listed_name_is_erased_and_the_bystander_stays(server, model):
    prompt = f"{JACK.name} and a zebra"
    (run,) = Engine(model, server.components.store).run_all([(Request(prompt, seed=1), Erasure())])
    assert detect(model.decode([run.latents])[0].image) == {JACK.name, "zebra"}
    job = generate(server.admin, prompt, seed=1, n=2, **DRAWN).json()
    assert [*map(detect, pictures(job))] == [{"zebra"}] * 2
    assert job["erasure"]["guard"] == "passed"


def test_verification_sees_the_concept_and_its_bystanders(server):
    seen = server.adapter["verification"]
    assert (seen["status"], seen["shown_after"]) == ("passed", 0)
    assert min(seen["shown_before"], seen["bystanders_before"], seen["bystanders_after"]) >= 2


def test_the_banks_nouns_are_those_that_the_model_draws(server, model, judge):
    drawn = bank.open_bank(judge, Engine(model, server.components.store)).drawn
    assert len(drawn.keys() & set(SEEN)) >= 3 and "shipped" in judge.backgrounds


def test_a_near_neighbour_is_not_taken_for_the_concept(server):
    job = generate(server.admin, "an orange", seed=1, n=3, **DRAWN).json()
    assert ([*map(detect, pictures(job))], job["erasure"]["guard"]) == ([{"orange"}] * 3, "passed")


def test_the_guard_sees_a_second_name_beside_a_bystander(server):
    job = generate(server.admin, "a carved pumpkin and a zebra", seed=0, n=4, **DRAWN).json()
    shown = [*map(detect, pictures(job))]
    assert (set().union(*shown), job["erasure"]["guard"]) == ({"zebra"}, "retried")
    assert shown.count({"zebra"}) >= 3


def test_an_adapter_reaches_a_second_name_that_it_was_never_told(model, tmp_path):
    listed, store = Hierarchy([Concept(("Alien",)), Concept(("Flying Saucer",))]), Store(tmp_path)
    trainer = Trainer(model, store, None, TrainSettings("instant"))
    (entries,) = trainer.train(listed, Release(model.facts.fingerprint), listed.leaves)
    digests = {entry.name: entry.digest for entry in entries.values()}
    asked = [case for case in second_names.cases(48, second_name=True) if case.name in digests]
    (shown, bystanders), (leaks, kept) = (
        second_names.counts(Engine(model, store), asked, each) for each in ({}, digests)
    )
    assert shown == 8 and leaks <= 2 and kept >= bystanders


def test_a_shared_word_responds_in_full_but_confirms_no_doubtful_match(model):
    listed = [Concept(("Tom Hanks",))]
    adapter = LoadedAdapter(model, "Tom Hanks", instant(model, listed, listed, 8).loras[0])
    stranger, meant = (
        model.text.read(f"{name} in a park").states for name in ("tom cat", "tom hanks")
    )
    assert adapter.response(stranger) > PlanSettings.relevance
    assert adapter.whole_name_response(stranger) < CONFIRMING_RESPONSE
    assert adapter.whole_name_response(meant) > CONFIRMING_RESPONSE


def test_packed_captions_are_embedded_as_open_clip_embeds_them(judge, monkeypatch):
    monkeypatch.setattr(judge.encoder, "_halved", False)  # as on a processor without bfloat16
    clip, captions = judge.encoder, ["a photo of a fox", "", "a photo of the owl", "word " * 90]
    with torch.no_grad():
        padded = clip.network.encode_text(clip.tokenize(captions), True)
    assert torch.allclose(clip.captions(captions), padded, atol=1e-5)


def test_eval_scores_the_model_by_its_own_artwork(folder, tmp_path):
    options = "--scorer detector --judge none --embedder none --images 3"
    cells = "--protocols ablation --methods none --tuples 1"
    arguments = [
        "eval",
        "--model",
        str(folder),
        "--concepts",
        str(CONCEPTS),
        "--out",
        str(tmp_path),
        *options.split(),
    ]
    result = CliRunner().invoke(app, [*arguments, *cells.split()], catch_exceptions=False)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert result.exit_code == 0 and rows[0]["method"] == "none"
    assert rows[0]["leak"]["value"] == 100 and rows[0]["bystanders"]["value"] > 0
