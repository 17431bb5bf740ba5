"""The baselines that train on pictures, each as a method of a study."""

import pytest
import torch

from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SDXL, small
from benchmarks.real_clip import CONCEPTS, catalogue
from benchmarks.real_clip.assemble import assemble
from benchmarks.real_clip.baselines import TUNING
from dyme.concepts.concept import Concept
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.context import BaselineContext, other_words, phrases
from dyme_training.evaluation.baselines.examples import Caption, span
from dyme_training.evaluation.baselines.tuning import Tuning, read_tuning
from dyme_training.evaluation.methods import ScopeResolver
from dyme_training.evaluation.registry import MethodRegistry
from dyme_training.evaluation.study import Study
from dyme_training.evaluation.suites import name_only, open_suite
from dyme_training.evaluation.trials import EvalScope
from dyme_training.settings import TrainingFailed


def erased(name, model, suite, tuning, folder):
    """The engine of a method that has erased the list's first concept."""
    context, study = BaselineContext(model, Store(folder)), Study([suite], tuning=tuning)
    registry = MethodRegistry(context, study, suite, ScopeResolver(None), None, None)
    scope = EvalScope.of([name_only(suite.hierarchy.leaves[0])])
    return registry.method(name, [scope]).eraser(scope)(Request("")).factory.open()


def shown(engine, name, detector=detect):
    """How many of four pictures of `name` show it."""
    asked = (Request(f"a photo of the {name}", seed=seed) for seed in range(4))
    plans = (engine.plan(engine.model.facts.completed(each), Erasure()) for each in asked)
    return sum(name in found for found in detector([each.image for each in engine.draw(plans)]))


def brief(name, **settings):
    own = {"pictures": 1, "updates": 2, "batch": 2, "rate": 1e-3, **settings}
    return Tuning.model_validate({name: own | ({"retained": 1} if name == "salun" else {})})


def changes(engine, model):
    """Whether each number in the U-Net differs from the bare model's, by parameter."""
    bare = model.denoiser.state_dict()
    return {key: own != bare[key] for key, own in engine.model.denoiser.state_dict().items()}


@pytest.fixture(scope="module")
def sdxl(tmp_path_factory):
    random_pipeline(small(SDXL)).save_pretrained(folder := tmp_path_factory.mktemp("sdxl"))
    return load_model(str(folder), LoadOptions("float32", steps=1))


@pytest.mark.parametrize("name", ["mace", "salun", "ac"])
def test_a_method_erases_one_concept_and_keeps_a_bystander(name, model, ten, tmp_path):
    engine = erased(name, model, ten, read_tuning(None, "demo"), tmp_path)
    concept = ten.hierarchy.leaves[0].name
    assert shown(engine, concept) <= 1
    assert shown(engine, "zebra") >= 3
    assert shown(Engine(model, Store(tmp_path)), concept) == 4


def test_fmn_erases_one_concept_and_keeps_a_bystander_on_real_clip(tmp_path):
    """On the demo model, FMN erases bystanders with the concept."""
    try:
        folder = str(assemble(tmp_path / "model"))
    except OSError as error:
        pytest.skip(f"OpenAI's CLIP cannot be downloaded: {error}")
    model, suite = load_model(folder, LoadOptions("float32")), open_suite(str(CONCEPTS), folder)
    engine = erased("fmn", model, suite, read_tuning(TUNING, folder), tmp_path / "store")

    def detector(images):
        return map(catalogue.detect, images)

    assert shown(Engine(model, Store(tmp_path)), "Santa Claus", detector) == 4
    assert shown(engine, "Santa Claus", detector) <= 1
    assert shown(engine, "zebra", detector) >= 3


@pytest.mark.parametrize("name", ["mace", "ac"])
def test_on_sdxl_only_the_keys_and_values_change(name, sdxl, ten, tmp_path):
    changed = changes(erased(name, sdxl, ten, brief(name), tmp_path), sdxl)
    expected = {f"{path}.weight" for path in sdxl.text_layers}
    assert {key for key, own in changed.items() if own.any()} == expected


def test_salun_changes_no_more_than_its_salient_share(sdxl, ten, tmp_path):
    changed = changes(erased("salun", sdxl, ten, brief("salun", salient=0.2), tmp_path), sdxl)
    share = torch.cat([own.flatten() for own in changed.values()]).float().mean()
    assert 0.15 < share < 0.201


def test_training_that_diverges_stops_with_the_way_out(sdxl, ten, tmp_path):
    with pytest.raises(TrainingFailed, match="Lower its rate"):
        erased("fmn", sdxl, ten, brief("fmn", rate=1e30), tmp_path)


def test_a_baseline_neither_erases_an_article_nor_preserves_what_it_erases():
    robot = Concept(("Robot",), aliases=("an android",))
    assert phrases(robot) == ["Robot", "android"]
    assert other_words(["robot", "android", "zebra"], EvalScope.of([robot])) == ["zebra"]


def test_maces_fusion_keeps_its_closed_form_edit(model, ten, tmp_path):
    """With idle LoRAs and no prior, a strong ridge must not shrink the edit a second time."""

    def moved(ridge):
        tuning = brief("mace", ridge=ridge, rate=1e-20, updates=1)
        own, path = erased("mace", model, ten, tuning, tmp_path).model, model.text_layers[0]
        return (own.layers[path].weight - model.layers[path].weight).norm().item()

    assert moved(1e6) / moved(2e6) == pytest.approx(2, rel=0.05)


def test_a_captions_span_holds_its_words_alone(model):
    caption, tokenizer = Caption("art with {} at dawn", "Brundo"), model.text.readers[0].tokenizer
    ids, (first, after, end) = tokenizer(caption.prompt).input_ids, span(model, caption)
    assert tokenizer.decode(ids[first:after]).strip().lower() == "brundo"
    assert end == len(ids) - 1
