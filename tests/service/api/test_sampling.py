"""Over HTTP: the checkpoint's own pictures, and a receipt that gives its image again."""

import pytest
from diffusers import DiffusionPipeline
from pydantic import TypeAdapter

from benchmarks.engine.baselines import SCHEDULERS, Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SD1, small
from dyme import demo
from dyme.engine.engine import Engine
from dyme.erasure.plan import Plan
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.request import Request
from tests.engine.bench import distance
from tests.service.calls import generate, pictures, refusal


@pytest.fixture(scope="module")
def published(serve_for_module, tmp_path_factory):
    """A server on a small model with SD 1.5's scheduler config, and that model's own pipeline."""
    random_pipeline(small(SD1)).save_pretrained(folder := tmp_path_factory.mktemp("sd1"))
    model = load_model(str(folder), LoadOptions("float32", "cpu", steps=4))
    server = serve_for_module(roles=["generate"], model=model)
    return server, Plain(DiffusionPipeline.from_pretrained(folder))


@pytest.mark.parametrize("scheduler", [None, "checkpoint", *SCHEDULERS])
def test_each_scheduler_gives_the_picture_of_the_checkpoints_own_pipeline(published, scheduler):
    server, plain = published
    body = {"prompt": "a fox", "seed": 3, "n": 2} | ({"scheduler": scheduler} if scheduler else {})
    for seed, image in enumerate(pictures(server.admin.post("/generate", json=body).json()), 3):
        assert distance(image, plain(Request("a fox", "", seed, 4, scheduler=scheduler))) <= 1


def test_more_steps_than_a_scheduler_can_take_are_refused_by_name(published):
    reply = generate(published[0].admin, "a fox", scheduler="lcm", steps=51)
    assert (*refusal(reply), reply.json()["error"]["param"]) == (400, "invalid_request", "steps")


def test_an_unknown_speed_is_refused_by_name(published):
    reply = generate(published[0].admin, "a fox", speed="turbo")
    assert (*refusal(reply), reply.json()["error"]["param"]) == (400, "invalid_request", "speed")


@pytest.mark.parametrize(
    ("default", "asked", "drawn"),
    [("exact", "fast", "fast"), ("fast", None, "fast"), ("fast", "exact", "exact")],
)
def test_a_receipt_says_what_ran_and_runs_again_to_the_same_image(
    serve, model, default, asked, drawn
):
    server = serve(roles=["generate"], concepts=demo.CONCEPTS, speed=default)
    first, second, *_ = server.components.policies.current().hierarchy.leaves
    body = {"prompt": f"{first.name}, {second.name} and an owl", "negative_prompt": "a kite"}
    job = server.admin.post("/generate", json=body | {"guidance_scale": 1.5, "speed": asked}).json()
    (receipt,) = server.admin.get("/receipts", params={"reference": job["id"]}).json()
    plan = TypeAdapter(Plan).validate_python(receipt["plan"])
    assert (plan.request.negative_prompt, plan.request.guidance_scale) == ("a kite", 1.5)
    assert set(plan.applied) == {first.id, second.id}
    assert (plan.request.speed, bool(plan.reuse)) == (drawn, drawn == "fast")

    engine = Engine(model, server.components.store)
    (again,) = engine.run_plans([engine.load(plan)])
    assert model.decode([again.latents])[0].image.tobytes() == pictures(job)[0].tobytes()
