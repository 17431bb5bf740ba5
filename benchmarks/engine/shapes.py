"""The shapes of Stable Diffusion 1.x, 2.x and XL, as what differs from each class's defaults."""

from dataclasses import dataclass, replace
from typing import Any

Options = dict[str, Any]
DOWN, CROSS_DOWN = "DownBlock2D", "CrossAttnDownBlock2D"
UP, CROSS_UP = "UpBlock2D", "CrossAttnUpBlock2D"
CLIP_WORDS, FEW_WORDS = 49408, 2514
"""The sizes of CLIP's vocabulary, and of the demo judge's, which is far quicker to load."""


@dataclass(frozen=True)
class Shape:
    unet: Options
    vae: Options
    text_encoders: tuple[Options, ...]
    scheduler: Options
    scheduler_class: str = "DDIMScheduler"


def _clip(width: int, layers: int, activation: str, projection: int) -> Options:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": width // 64,
        "num_hidden_layers": layers,
        "hidden_act": activation,
        "projection_dim": projection,
        "bos_token_id": 0,
        "eos_token_id": 2,
    }


_SCHEDULE = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "clip_sample": False,
    "set_alpha_to_one": False,
    "skip_prk_steps": True,
    "steps_offset": 1,
}
SD1 = Shape(
    unet={"sample_size": 64, "cross_attention_dim": 768},
    vae={
        "sample_size": 512,
        "block_out_channels": [128, 256, 512, 512],
        "down_block_types": ["DownEncoderBlock2D"] * 4,
        "up_block_types": ["UpDecoderBlock2D"] * 4,
        "layers_per_block": 2,
    },
    text_encoders=(_clip(768, 12, "quick_gelu", 768),),
    scheduler=_SCHEDULE,
    scheduler_class="PNDMScheduler",
)
SD2 = Shape(
    unet={
        "sample_size": 96,
        "cross_attention_dim": 1024,
        "attention_head_dim": [5, 10, 20, 20],
        "use_linear_projection": True,
        "upcast_attention": True,
    },
    vae=SD1.vae | {"sample_size": 768},
    text_encoders=(_clip(1024, 23, "gelu", 512),),
    scheduler=_SCHEDULE | {"prediction_type": "v_prediction"},
)
SDXL = Shape(
    unet={
        "sample_size": 128,
        "cross_attention_dim": 2048,
        "attention_head_dim": [5, 10, 20],
        "use_linear_projection": True,
        "block_out_channels": [320, 640, 1280],
        "down_block_types": [DOWN, CROSS_DOWN, CROSS_DOWN],
        "up_block_types": [CROSS_UP, CROSS_UP, UP],
        "transformer_layers_per_block": [1, 2, 10],
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 256,
        "projection_class_embeddings_input_dim": 6 * 256 + 1280,
    },
    vae=SD1.vae | {"sample_size": 1024, "scaling_factor": 0.13025},
    text_encoders=(*SD1.text_encoders, _clip(1280, 32, "gelu", 1280)),
    scheduler=_SCHEDULE | {"timestep_spacing": "leading"},
    scheduler_class="EulerDiscreteScheduler",
)
SHAPES = {"sd1": SD1, "sd2": SD2, "sdxl": SDXL}


def small(shape: Shape, words: int = CLIP_WORDS) -> Shape:
    """The same family, a thousand times smaller, for pictures of 32×32."""
    width, paired = 32, len(shape.text_encoders) == 2
    narrow = {"block_out_channels": [16, 32], "layers_per_block": 1, "norm_num_groups": 4}
    unet = narrow | {
        "sample_size": 4,
        "cross_attention_dim": width * len(shape.text_encoders),
        "attention_head_dim": [2, 4] if "attention_head_dim" in shape.unet else 2,
        "down_block_types": [DOWN, CROSS_DOWN] if paired else [CROSS_DOWN, DOWN],
        "up_block_types": [CROSS_UP, UP] if paired else [UP, CROSS_UP],
    }
    if paired:
        unet["transformer_layers_per_block"] = [1, 2]
        unet["addition_time_embed_dim"] = 8
        unet["projection_class_embeddings_input_dim"] = 6 * 8 + width
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "projection_dim"), width)
    text = sizes | {"num_attention_heads": 2, "num_hidden_layers": 2, "vocab_size": words}
    return replace(
        shape,
        unet=shape.unet | unet,
        vae=shape.vae | narrow | {"sample_size": 32, "block_out_channels": [16] * 4},
        text_encoders=tuple(encoder | text for encoder in shape.text_encoders),
    )
