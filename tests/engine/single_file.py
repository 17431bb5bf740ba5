"""Writes an SD 1.x pipeline as one file with the original keys. diffusers can only read those."""

import re

import safetensors.torch

RESNET = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "time_emb_proj": "emb_layers.1",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "conv_shortcut": "skip_connection",
}
UNET = {
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "conv_in": "input_blocks.0.0",
    "conv_norm_out": "out.0",
    "conv_out": "out.2",
    "mid_block.resnets.0": "middle_block.0",
    "mid_block.attentions.0": "middle_block.1",
    "mid_block.resnets.1": "middle_block.2",
}
VAE = {
    r"down_blocks\.(\d)\.resnets": r"down.\1.block",
    r"down_blocks\.(\d)\.downsamplers\.0": r"down.\1.downsample",
    r"up_blocks\.(\d)\.resnets": lambda found: f"up.{3 - int(found[1])}.block",
    r"up_blocks\.(\d)\.upsamplers\.0": lambda found: f"up.{3 - int(found[1])}.upsample",
    r"mid_block\.resnets\.(\d)": lambda found: f"mid.block_{int(found[1]) + 1}",
    r"mid_block\.attentions\.0": "mid.attn_1",
    r"group_norm": "norm",
    r"to_out\.0": "proj_out",
    r"to_([qkv])": r"\1",
    r"conv_shortcut": "nin_shortcut",
    r"conv_norm_out": "norm_out",
}


def save_single_file(pipeline, file):
    tensors, unet = {}, pipeline.unet
    for key, weight in unet.state_dict().items():
        tensors[f"model.diffusion_model.{_unet_key(key, unet)}"] = weight
    for key, weight in pipeline.vae.state_dict().items():
        for pattern, original in VAE.items():
            key = re.sub(pattern, original, key)
        pointwise = "attn_1" in key and weight.ndim == 2
        tensors[f"first_stage_model.{key}"] = weight[..., None, None] if pointwise else weight
    for key, weight in pipeline.text_encoder.state_dict().items():
        tensors[f"cond_stage_model.transformer.text_model.{key.removeprefix('text_model.')}"] = (
            weight
        )
    safetensors.torch.save_file({key: each.contiguous() for key, each in tensors.items()}, file)


def _unet_key(key, unet):
    if ".resnets." in key:
        *block, layer, kind = key.split(".")
        key = ".".join([*block, RESNET[layer], kind])
    if not (found := re.fullmatch(r"(down|up)_blocks\.(\d)\.(\w+)\.(\d)\.(.*)", key)):
        start = next(start for start in UNET if key.startswith(start))
        return UNET[start] + key.removeprefix(start)
    side, level, part, at, rest = found.groups()
    layers = unet.config.layers_per_block
    number = int(level) * (layers + 1) + (layers if part.endswith("samplers") else int(at))
    place = int(part == "attentions")
    if part == "upsamplers":
        place = 1 + hasattr(unet.up_blocks[int(level)], "attentions")
    if side == "up":
        return f"output_blocks.{number}.{place}.{rest}"
    return f"input_blocks.{number + 1}.{place}.{re.sub('^conv', 'op', rest)}"
