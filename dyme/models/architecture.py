"""The networks that the engine can run: those of SD 1.x, 2.x and XL, at any width and depth."""

from typing import Any

SILU = ("silu", "swish")
UNET: dict[str, tuple[object, ...]] = {
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
    "mid_block_type": ("UNetMidBlock2DCrossAttn", "UNetMidBlock2D", None),
    "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    "act_fn": SILU,
    "addition_embed_type": (None, "text_time"),
    "attention_type": ("default",),
    "center_input_sample": (False,),
    "class_embed_type": (None,),
    "dual_cross_attention": (False,),
    "encoder_hid_dim": (None,),
    "num_class_embeds": (None,),
    "resnet_time_scale_shift": ("default", "scale_shift"),
    "time_cond_proj_dim": (None,),
    "time_embedding_act_fn": (None,),
}
VAE: dict[str, tuple[object, ...]] = {"up_block_types": ("UpDecoderBlock2D",), "act_fn": SILU}
PARTS = {"unet": ("UNet2DConditionModel", UNET), "vae": ("AutoencoderKL", VAE)}
PIPELINES = ("StableDiffusionPipeline", "StableDiffusionXLPipeline")


def unsupported(pipeline: Any) -> str | None:
    """The first thing in `pipeline` that the engine would otherwise run wrongly."""
    if type(pipeline).__name__ not in PIPELINES:
        return f"it is a {type(pipeline).__name__}."
    for name, (kind, options) in PARTS.items():
        part = getattr(pipeline, name)
        if type(part).__name__ != kind:
            return f"its {name} is a {type(part).__name__}."
        for option, allowed in options.items():
            given = part.config[option]
            for value in given if isinstance(given, list | tuple) else [given]:
                if value not in allowed:
                    return f"{name}/config.json has {option} {value!r}, which dyme does not run."
    return None
