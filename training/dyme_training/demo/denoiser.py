"""The U-Net, and the files that make the folder a diffusers pipeline."""

import json
from pathlib import Path

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor
from torch.nn import functional
from transformers import CLIPTextModel, CLIPTokenizer

from dyme.demo.artwork import SIZE
from dyme_training.demo.autoencoder import CHANNELS, PATCH, cell_latents
from dyme_training.demo.loop import fit
from dyme_training.demo.scenes import Scenes
from dyme_training.demo.sprites import lay_out
from dyme_training.demo.text_encoder import WIDTH, CaptionTokens
from dyme_training.demo.vocabulary import idle_words

INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "scheduler": ["diffusers", "DDIMScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "feature_extractor": [None, None],
    "safety_checker": [None, None],
    "requires_safety_checker": False,
}
DEFAULTS = {"steps": 12, "guidance_scale": 3.0}
BATCH = 96


def train(folder: Path, steps: int = 6000) -> None:
    tokens = CaptionTokens(CLIPTokenizer.from_pretrained(folder / "tokenizer"))
    encoder = CLIPTextModel.from_pretrained(folder / "text_encoder", dtype=torch.bfloat16)
    schedule = DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.014,
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    unet = UNet2DConditionModel(
        sample_size=SIZE // PATCH,
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        block_out_channels=(64, 112),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=4,
        use_linear_projection=True,
        time_embedding_dim=64,
    )
    latents, scenes = cell_latents(), Scenes(3, idle_words())

    def loss(_: float) -> Tensor:
        looks, layouts, batch = scenes.batch(BATCH)
        ids, _labels = tokens([() if scenes.random.random() < 0.1 else s.caption for s in batch])
        with torch.no_grad():
            text = encoder(ids).last_hidden_state
        clean = lay_out(latents, looks, layouts)
        noise = torch.randn_like(clean)
        times = (1000 * torch.rand(BATCH) ** 0.75).long().clamp(max=999)  # layout is the hard part
        predicted = unet(schedule.add_noise(clean, noise, times), times, text).sample
        return functional.mse_loss(predicted.float(), schedule.get_velocity(clean, noise, times))

    fit(unet, loss, steps, rate=3e-3)
    unet.half().save_pretrained(folder / "unet")
    schedule.save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps(INDEX, indent=2) + "\n")
    (folder / "dyme.json").write_text(json.dumps(DEFAULTS, indent=2) + "\n")
