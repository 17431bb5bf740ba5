"""SPM (Lyu et al., 2024): a rank-one LoRA, or "membrane", per concept, gated by the prompt.

Its paper also puts membranes on convolutions and feed-forward layers. The engine adapts the
attention projections alone, so those are the ones that have them here.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dyme.concepts.concept import Concept
from dyme.erasure.selection import Erasure, Target
from dyme.models.lora import Delta, Lora, stacked
from dyme.models.text import Text
from dyme.request import Request
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.store import Store
from dyme_training.batching import batches
from dyme_training.evaluation.baselines.context import BaselineContext, phrases, prompts
from dyme_training.evaluation.baselines.trajectory import Trajectory, distance
from dyme_training.evaluation.baselines.tuning import Spm
from dyme_training.evaluation.methods import Eraser, ImageSpec
from dyme_training.evaluation.trials import EvalScope
from dyme_training.recipes.stack import pick

POSITIONS_AT_ONCE = 64 * 64
"""The latent positions in one training batch. A small model trains several concepts at once."""


def spm(context: BaselineContext, settings: Spm, scope: EvalScope) -> Eraser:
    """Make the SPM method, which scales each concept's LoRA by its similarity to the prompt."""
    text, membranes = context.model.text, Membranes(context, settings, scope.concepts)
    owners = [at for at, concept in enumerate(scope.concepts) for _ in phrases(concept)]
    words = [phrase for concept in scope.concepts for phrase in phrases(concept)]
    states = text.encode(words).states.flatten(1).float()
    tokens = text.readers[0].tokenizer.tokenize
    pieces = [set(tokens(phrase)) for phrase in words]
    factory = context.engine_factory(context.key(*membranes.keys), membranes)

    def erase(request: Request) -> ImageSpec:
        asked = set(tokens(request.prompt))
        likeness = torch.tensor([len(asked & own) / len(own) for own in pieces])
        if settings.cosine_gate:
            prompt = text.encode([request.prompt]).states.flatten(1).float()
            likeness = likeness.maximum(functional.cosine_similarity(prompt, states).cpu())
        gates = torch.zeros(len(scope.concepts))
        gates.scatter_reduce_(0, torch.tensor(owners), likeness, "amax")
        if not gates.any():
            return ImageSpec(request)
        mixture = " ".join(f"{gate:.3f}" for gate in gates.tolist())
        return ImageSpec(request, Erasure((Target("spm", scope.label, mixture),), "fused"), factory)

    return erase


class Membranes(Store):
    """A store that reads a "digest" as gate values, and gives the gated sum of SPM's LoRAs."""

    def __init__(
        self, context: BaselineContext, settings: Spm, concepts: Sequence[Concept]
    ) -> None:
        self.context, self.settings = context, settings
        recipe = settings.model_dump(exclude={"cosine_gate"})
        self.keys = {context.key("spm", recipe, c.id, phrases(c)): c for c in concepts}
        self._together: Lora = {}

    def adapter(self, digest: str) -> Adapter:
        self._together = self._together or stacked(self._membranes())
        gates = torch.tensor([*map(float, digest.split())])
        layers = {
            path: Factors(down[gates > 0, 0].numpy(), (up[..., 0].T * gates)[:, gates > 0].numpy())
            for path, (down, up) in self._together.items()
        }
        return Adapter(Manifest("spm", "SPM", self.context.model.facts.fingerprint, "spm"), layers)

    def _membranes(self) -> list[Lora]:
        context, settings, model = self.context, self.settings, self.context.model
        positions = model.facts.width * model.facts.height // model.decode.scale**2
        size = max(1, POSITIONS_AT_ONCE // (positions * (settings.batch + settings.anchors)))
        missing = [key for key in self.keys if context.kept(key) is None]
        for group in batches(missing, size):
            trained = _train(context, settings, [self.keys[key] for key in group])
            for at, key in enumerate(group):
                own = {f"{path}.down": delta.down[at] for path, delta in trained.items()}
                own |= {f"{path}.up": delta.up[at] for path, delta in trained.items()}
                context.keep_tensors(key, own)
        return [
            {path: Delta(kept[f"{path}.down"], kept[f"{path}.up"]) for path in model.layers}
            for kept in (context.tensors(key) or {} for key in self.keys)
        ]


@torch.enable_grad()  # the engine asks for its adapters with gradients off
def _train(context: BaselineContext, settings: Spm, concepts: Sequence[Concept]) -> Lora:
    """Trains one membrane for each concept, stacked as [concept, ...] at each layer."""
    model = context.float32
    rngs = [random.Random(f"{context.seed} {concept.id}") for concept in concepts]
    generators = [torch.Generator().manual_seed(rng.getrandbits(63)) for rng in rngs]

    def normal(*shape: int) -> Tensor:
        return torch.stack([torch.randn(shape, generator=g) for g in generators]).to(model.device)

    membranes = {}
    for name, layer in model.layers.items():
        down = normal(1, layer.in_features) / (3 * layer.in_features) ** 0.5
        membranes[name] = Delta(down, down.new_zeros(len(concepts), layer.out_features, 1))
    weights = [matrix.requires_grad_() for delta in membranes.values() for matrix in delta]
    optimizer = torch.optim.AdamW(weights, settings.rate)
    rows = torch.arange(len(concepts)).repeat_interleave(settings.batch)
    anchored = torch.arange(len(concepts)).repeat_interleave(settings.anchors)
    beside = (anchored * settings.batch).tolist()

    for update in range(settings.updates):
        if update % settings.levels == 0:
            context.report(f"training {concepts[0].name}, {update}/{settings.updates}")
            asked = [rngs[at].choice(prompts(concepts[at], settings)) for at in rows.tolist()]
            path = Trajectory(model, asked, [rngs[at].getrandbits(63) for at in rows], settings)
        # Latent anchors: random directions, which are far from the concept, at its length.
        near = path.text[beside]
        directions = normal(settings.anchors, *near.states.shape[1:]).flatten(0, 1)
        lengths = near.states.norm(dim=(1, 2)) / directions.norm(dim=(1, 2))
        anchors = Text(directions * lengths[:, None, None], near.pooled)
        place = path.latents[beside], path.times[beside]
        still = model.predict(*place, model.condition(anchors, {}))
        moved = model.predict(*place, model.condition(anchors, pick(membranes, anchored)))
        opened = model.condition(path.text, pick(membranes, rows))
        predicted = model.predict(path.latents, path.times, opened)
        erasing = path.step(predicted).sum() / settings.batch
        anchoring = distance(moved, still).sum() / settings.anchors
        optimizer.zero_grad()
        (erasing + settings.anchoring * anchoring).backward()
        warm, cool = 6 * (update + 1) / settings.updates, 2 * (1 - update / settings.updates)
        optimizer.param_groups[0]["lr"] = settings.rate * min(warm, 1, cool)
        optimizer.step()
    return membranes
