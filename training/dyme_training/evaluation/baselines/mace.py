"""MACE (Lu et al., 2024): edits cross-attention's keys and values, in three stages.

1. In closed form, the words around a concept's name are mapped to what they are around its anchor.
2. One LoRA for each concept learns to pay its name no attention, where a picture shows it.
3. In closed form, one weight matrix is fitted to what each LoRA does on its own concept's prompts.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d

from dyme.concepts.concept import Concept
from dyme.models.family import ModelFamily
from dyme.models.lora import Delta, Lora
from dyme_training.evaluation.baselines.context import BaselineContext, prompts
from dyme_training.evaluation.baselines.examples import Caption, Examples, anchor_of, captions, span
from dyme_training.evaluation.baselines.finetuning import Weights, minimise, trainable
from dyme_training.evaluation.baselines.tuning import Mace
from dyme_training.evaluation.trials import EvalScope
from dyme_training.recipes.retain import RetainSet, encoded, gram

FOCUS_SLOPE = 0.05
"""The paper's γ: how steeply a timestep's probability falls outside the focal range."""
MASK_DEPTHS = (0.1, 0.2, 0.3, 0.4, 0.5)
"""The noise levels, from 0 for pure noise, over which a picture's mask is averaged."""


def mace(
    context: BaselineContext, settings: Mace, scope: EvalScope, spared: Sequence[Concept]
) -> Weights:
    model = context.float32

    def mean_gram(concept: Concept) -> Tensor:
        states = encoded(model.text, prompts(concept, settings)).states
        return gram(states) / len(states)

    grams = [mean_gram(concept) for concept in scope.concepts]
    ridge = settings.ridge * torch.eye(len(grams[0])).to(grams[0])
    kept = ridge.clone()
    if settings.preserve:
        kept += settings.preserve * RetainSet.of(model.text).states
    if settings.preserve_listed:
        kept += settings.preserve_listed * sum(map(mean_gram, spared))

    named = [captions(c, settings, anchor_of(c, settings.anchor)) for c in scope.concepts]
    refinement = _refinement(model, named, kept)
    learner, _ = trainable(model, "kv")
    bare = {path: learner.layers[path].weight.detach().to(kept) for path in model.text_layers}
    for path, weight in bare.items():
        refined = learner.layers[path].weight.requires_grad_(False)
        refined += (weight @ refinement).to(refined)

    # The ridge holds the fused weights to the refined ones, and the priors to the bare ones.
    moved = {path: weight @ refinement @ (sum(grams) + ridge) for path, weight in bare.items()}
    for own, own_gram in zip(named, grams, strict=True):
        for path, (down, up) in _lora(context, settings, learner, Examples(context, own)).items():
            moved[path] += (up @ down).detach().to(kept) @ own_gram
    inverse = torch.linalg.inv(sum(grams) + kept)
    return {f"{path}.weight": (bare[path] + moved[path] @ inverse).float() for path in bare}


def _refinement(model: ModelFamily, named: Sequence[Sequence[Caption]], kept: Tensor) -> Tensor:
    """The matrix R for which each layer W + W·R reads a name's context as its anchor's."""
    shifts, total = torch.zeros_like(kept), kept.clone()
    for own in map(dict.fromkeys, named):
        for caption in own:
            pair = caption, caption.swapped()
            states = encoded(model.text, [each.prompt for each in pair]).states.double()
            first, after, _ = span(model, caption)
            anchor_after = span(model, caption.swapped())[1]
            count = max(0, states.shape[1] - max(after, anchor_after))
            old, new = states[0, after:][:count], states[1, anchor_after:][:count]
            shifts += (new - old).T @ old / len(own)
            total += (gram(states[0, :first]) + gram(old)) / len(own)
    return shifts @ torch.linalg.inv(total)


def _lora(context: BaselineContext, settings: Mace, model: ModelFamily, examples: Examples) -> Lora:
    """Train one concept's rank-one LoRA, at timesteps where its details are decided."""
    rng = random.Random(f"{context.seed} {(words := examples.captions[0].words)}")
    generator, lora = torch.Generator().manual_seed(rng.getrandbits(63)), {}
    for path in model.text_layers:
        outputs, inputs = model.layers[path].weight.shape
        start = torch.randn(1, inputs, generator=generator), torch.zeros(outputs, 1)
        lora[path] = Delta(*(each.to(model.device).requires_grad_() for each in start))
    masks, times = _masks(examples), torch.arange(len(model.schedulers.own))
    rising, falling = (torch.sigmoid(FOCUS_SLOPE * (times - edge)) for edge in settings.focus)

    def loss() -> Tensor:
        rows = rng.choices(range(len(masks)), k=settings.batch)
        chosen = (rising - falling).clamp(min=0).multinomial(len(rows), True, generator=generator)
        batch = examples.noised(rows, chosen.to(model.device))
        maps = examples.attention(model, batch, lora, settings.end_tokens)
        masked = (each * _resized(masks[rows], each.shape[2]) for each in maps)
        return torch.stack([each.norm() for each in masked]).sum()  # The paper squares each.

    factors = [matrix for delta in lora.values() for matrix in delta]
    minimise(context, words, loss, factors, settings.rate, settings.updates)
    return lora


@torch.no_grad()
def _masks(examples: Examples) -> Tensor:
    """Mark, as [picture, 1, y, x], where the name changes the prediction more than on average."""
    model, masks = examples.model, []
    for row in range(len(examples.captions)):
        batch = examples.noised([row] * len(MASK_DEPTHS), model.times(torch.tensor(MASK_DEPTHS)))
        change = examples.predict(model, batch) - examples.predict(model, batch, swapped=True)
        size = change.abs().mean((0, 1))
        masks.append(size >= size.mean())
    return torch.stack(masks)[:, None].float()


def _resized(masks: Tensor, positions: int) -> Tensor:
    """Shrink masks to a block's grid of so many positions, as [row, 1, position, 1]."""
    height, width = masks.shape[2:]
    while height * width > positions:
        height, width = -(-height // 2), -(-width // 2)
    return adaptive_max_pool2d(masks, (height, width)).flatten(2)[..., None]
