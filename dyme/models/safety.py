"""Runs Stable Diffusion's safety checker with one device read-back for a whole batch."""

from typing import Any

import torch
from diffusers.pipelines.stable_diffusion.safety_checker import StableDiffusionSafetyChecker
from torch import Tensor
from torch.nn.functional import normalize

SPECIAL_CARE_ADJUSTMENT, SCORE_DECIMALS = 0.01, 3
"""As in diffusers: what a special-care match adds to every score, and how scores are rounded."""


@torch.no_grad()
def flagged(checker: Any, clip_input: Tensor, pixels: Tensor) -> list[bool]:
    """Whether a pipeline's safety checker flags each picture of a batch.

    The verdicts are those of its `forward`, which in diffusers reads twenty thresholds back for
    each picture. Its `forward_onnx` does not round, and so flags other pictures. A checker with a
    `forward` of its own is called as diffusers calls it.
    """
    if type(checker).forward is not StableDiffusionSafetyChecker.forward:
        return list(checker(images=pixels, clip_input=clip_input)[1])
    embeddings = normalize(checker.visual_projection(checker.vision_model(clip_input)[1]))
    scores = [
        (embeddings @ normalize(concepts).T).float() - thresholds.float()  # [picture, concept]
        for concepts, thresholds in (
            (checker.special_care_embeds, checker.special_care_embeds_weights),
            (checker.concept_embeds, checker.concept_embeds_weights),
        )
    ]
    special, usual = torch.cat(scores, 1).cpu().split([each.shape[1] for each in scores], 1)
    adjustment = SPECIAL_CARE_ADJUSTMENT * _any_positive(special)
    return _any_positive(usual + adjustment[:, None]).tolist()


def _any_positive(scores: Tensor) -> Tensor:
    return (scores.round(decimals=SCORE_DECIMALS) > 0).any(1)
