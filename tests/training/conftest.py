import copy
from functools import cache

import diffusers
import pytest

from benchmarks.engine.random_weights import family_of, random_pipeline
from benchmarks.engine.shapes import SDXL, small
from dyme_adapters.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def small_model():
    """A small random SDXL, with another scheduler, prediction or U-Net option if asked."""
    usual = random_pipeline(small(SDXL))

    @cache
    def build(scheduler="EulerDiscreteScheduler", prediction="epsilon", guidance=5.0, **unet):
        pipeline, config = copy.copy(usual), SDXL.scheduler | {"prediction_type": prediction}
        pipeline.scheduler = getattr(diffusers, scheduler).from_config(config)
        pipeline.unet = diffusers.UNet2DConditionModel(**small(SDXL).unet, **unet).eval()
        pipeline.unet.load_state_dict(usual.unet.state_dict(), strict=False)
        return family_of(pipeline, steps=1, guidance_scale=guidance)

    return build
