"""Two LoRAs, trained with peft on the bare model's own pictures, as a user would train them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import torch
from diffusers import StableDiffusionPipeline
from peft import LoraConfig, get_peft_model_state_dict
from PIL import Image
from torch.nn import functional

import dyme
from benchmarks.inputs.models import SmallModel
from benchmarks.inputs.table import Case
from dyme import demo

TRIGGER = "sks"
"""It is taught to draw the list's first character, as in DreamBooth."""
TINT, TINTED = (255, 170, 60), 0.25
PICTURES, UPDATES, BATCH, RANK, RATE = 48, 150, 12, 8, 3e-3
Captioned = tuple[str, Image.Image]


def train(model: SmallModel, pipeline: dyme.Pipeline, folder: Path) -> None:
    """Saves `tint`, a style, and `revival`, which draws a listed character for an unlisted word."""
    for name, examples in {"tint": _tinted, "revival": _renamed}.items():
        if not (folder / name).exists():
            _fit(model, list(islice(examples(model, pipeline), PICTURES)), folder / name)


def rows(model: SmallModel, images: int) -> dict[str, list[Case]]:
    found, revived = defaultdict(list), next(iter(model.characters))
    for seed in range(images):
        any_one, bystander = model.pair(seed)
        for title, character, words, lora in [
            ("a style, by name", any_one, any_one, "tint"),
            ("revived, by name", revived, revived, "revival"),
            ("revived, by its trigger", revived, TRIGGER, "revival"),
        ]:
            options = {"seed": seed, "loras": [lora]}
            found[title].append(Case(character, bystander, f"{words} and a {bystander}", options))
    return found


def _tinted(model: SmallModel, pipeline: dyme.Pipeline) -> Iterator[Captioned]:
    for seed in count(10**6):
        prompt = "{} and a {}".format(*model.pair(seed))
        image = pipeline(prompt, seed=seed, bare=True).image
        yield prompt, Image.blend(image, Image.new("RGB", image.size, TINT), TINTED)


def _renamed(model: SmallModel, pipeline: dyme.Pipeline) -> Iterator[Captioned]:
    for seed in count(10**6):
        character, (_, bystander) = next(iter(model.characters)), model.pair(seed)
        image = pipeline(f"{character} and a {bystander}", seed=seed, bare=True).image
        if model.shown(image) == {character, bystander}:
            yield f"{TRIGGER} and a {bystander}", image


def _fit(model: SmallModel, examples: list[Captioned], folder: Path) -> None:
    torch.manual_seed(0)
    source = demo.BUNDLED.get(model.source, model.source)
    own = StableDiffusionPipeline.from_pretrained(source, dtype=torch.float32)
    captions, images = map(list, zip(*examples, strict=True))
    with torch.no_grad():
        states, _ = own.encode_prompt(captions, "cpu", 1, False)
        encoded = own.vae.encode(own.image_processor.preprocess(images)).latent_dist.mode()
    latents, scheduler = encoded * own.vae.config.scaling_factor, own.scheduler
    assert scheduler.config.prediction_type == "v_prediction"
    layers = ["to_q", "to_k", "to_v", "to_out.0"]
    own.unet.requires_grad_(False).add_adapter(
        LoraConfig(r=RANK, lora_alpha=RANK, target_modules=layers)
    )
    optimizer = torch.optim.AdamW([p for p in own.unet.parameters() if p.requires_grad], RATE)
    for _ in range(UPDATES):
        chosen = torch.randint(len(latents), [BATCH])
        clean, noise = latents[chosen], torch.randn_like(latents[chosen])
        times = (torch.rand(BATCH).sqrt() * scheduler.config.num_train_timesteps).long()
        output = own.unet(scheduler.add_noise(clean, noise, times), times, states[chosen]).sample
        optimizer.zero_grad()
        functional.mse_loss(output, scheduler.get_velocity(clean, noise, times)).backward()
        optimizer.step()
    own.save_lora_weights(folder, get_peft_model_state_dict(own.unet))
