"""The batched safety checker, against diffusers' own."""

import pytest
import torch
from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
from torch.nn.functional import normalize
from torch.overrides import TorchFunctionMode
from transformers import CLIPConfig

from dyme.models.safety import flagged

PIXELS = torch.randn(3, 3, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def checker():
    torch.manual_seed(0)
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    vision |= {"num_hidden_layers": 1, "image_size": 16, "patch_size": 8}
    checker = StableDiffusionSafetyChecker(CLIPConfig(vision_config=vision, projection_dim=16))
    checker.concept_embeds.normal_(), checker.special_care_embeds.normal_()
    return checker.requires_grad_(False).eval()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("special", "edge"), [(-0.1, 0.0005), (0.0004, 0.0005), (0.0006, -0.0095)])
def test_verdicts_are_diffusers_own_around_each_threshold(checker, dtype, special, edge):
    """`special` is the second picture's special-care score. It is flagged above `edge`."""
    checker, pixels, verdicts = checker.to(dtype), PIXELS.to(dtype), []
    embeddings = normalize(checker.visual_projection(checker.vision_model(pixels)[1])).float()
    # This concept's cosine is near 0 with the second picture, and negative with the others.
    seen, away = embeddings[1], -embeddings[[0, 2]].sum(0)
    checker.concept_embeds[16] = checker.special_care_embeds[2] = away - (away @ seen) * seen
    cosine = normalize(checker.concept_embeds)[16].float() @ seen
    checker.special_care_embeds_weights[2] = cosine - special
    for offset in (-0.02, -1e-4, -1e-7, 0, 1e-7, 1e-4, 0.02):
        checker.concept_embeds_weights[16] = cosine - (edge + offset)
        verdicts.append(flagged(checker, pixels, pixels))
        assert verdicts[-1] == checker(pixels, pixels.clone())[1]
    assert (verdicts[0], verdicts[-1]) == ([False] * 3, [False, True, False])
    if dtype == torch.float32:
        assert (verdicts[1][1], verdicts[-2][1]) == (False, True)


class ReadBacks(TorchFunctionMode):
    """Counts the calls that would wait for a GPU, if the tensors were on one."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in ("cpu", "item", "__bool__", "__float__", "__int__", "nonzero"):
            self.names.append(func.__name__)
        return func(*args, **kwargs or {})


def test_a_batch_is_read_back_once(checker):
    with ReadBacks() as ours:
        flagged(checker, PIXELS, PIXELS)
    with ReadBacks() as theirs:
        checker(PIXELS, PIXELS.clone())
    assert (ours.names, len(theirs.names)) == (["cpu"], 2 + 20 * len(PIXELS))


def test_a_checker_with_rules_of_its_own_is_obeyed(checker):
    class Stricter(StableDiffusionSafetyChecker):
        def forward(self, clip_input, images):
            return images, [True] * len(images)

    assert flagged(checker, PIXELS, PIXELS) == [False] * 3
    assert flagged(Stricter(checker.config), PIXELS, PIXELS) == [True] * 3
