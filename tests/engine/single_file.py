"""Writes an SD 1.x or XL pipeline as one file with the original keys. diffusers cannot."""

import re

import safetensors.torch
import torch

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
    "add_embedding.linear_1": "label_emb.0.0",
    "add_embedding.linear_2": "label_emb.0.2",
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
OPEN_CLIP = {
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"embeddings\.": "",
    r"encoder\.layers": "transformer.resblocks",
    r"final_layer_norm": "ln_final",
    r"layer_norm": "ln_",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
    r"self_attn\.q_proj\.": "attn.in_proj_",
    r"self_attn": "attn",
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
    xl = hasattr(pipeline, "text_encoder_2")
    first = "conditioner.embedders.0" if xl else "cond_stage_model"
    for key, weight in pipeline.text_encoder.state_dict().items():
        tensors[f"{first}.transformer.text_model.{key.removeprefix('text_model.')}"] = weight
    for key, weight in _open_clip(pipeline.text_encoder_2.state_dict()) if xl else ():
        tensors[f"conditioner.embedders.1.model.{key}"] = weight
    safetensors.torch.save_file({key: each.contiguous() for key, each in tensors.items()}, file)


def _open_clip(weights):
    yield "text_projection", weights.pop("text_projection.weight").T
    for key, weight in weights.items():
        if "q_proj" in key:
            weight = torch.cat([weights[key.replace("q_proj", f"{each}_proj")] for each in "qkv"])
        if not re.search("[kv]_proj", key):
            for pattern, original in OPEN_CLIP.items():
                key = re.sub(pattern, original, key)
            yield key.removeprefix("text_model."), weight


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
