"""Writes a pipeline as one file with the original keys. diffusers cannot."""

import re
import shutil
from itertools import product

import safetensors.torch
import torch
from diffusers import FluxPipeline

from dyme.models.original_names import original_names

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
    "time_embedding.cond_proj": "time_embedding.cond_proj",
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
NORMS = {
    r"^transformer_blocks(.*)attn\.norm_added_": r"double_blocks\1txt_attn.norm.",
    r"^transformer_blocks(.*)attn\.norm_": r"double_blocks\1img_attn.norm.",
    r"^single_transformer_blocks(.*)attn\.norm_": r"single_blocks\1norm.",
    r"\.q\.weight": ".query_norm.scale",
    r"\.k\.weight": ".key_norm.scale",
    r"pos_embed\.pos_embed": "pos_embed",
}
DENOISER, T5 = "model.diffusion_model.", "text_encoders.t5xxl.transformer."


def save(tensors, file, metadata=None):
    own = {key: each.contiguous().clone() for key, each in tensors.items()}
    safetensors.torch.save_file(own, file, metadata)
    return file


def save_single_file(pipeline, file):
    save(original_tensors(pipeline), file)


def configs_beside(file, folder):
    ignore = shutil.ignore_patterns("*.safetensors")
    shutil.copytree(folder, file.with_suffix(""), ignore=ignore, dirs_exist_ok=True)


def original_tensors(pipeline, open_clip=None):
    """The whole pipeline. SD 2 keeps its text encoder under the prefix `open_clip`."""
    vae = "vae." if isinstance(pipeline, FluxPipeline) else "first_stage_model."
    encoders = [part for name, part in pipeline.components.items() if "text_encoder" in name]
    if hasattr(pipeline, "transformer"):
        *clips, t5 = encoders
        parts = {DENOISER: _transformer(pipeline.transformer), T5: t5.state_dict().items()}
        for size, clip in zip("lg", clips, strict=False):
            parts[f"text_encoders.clip_{size}.transformer."] = _clip(clip)
    else:
        unet = pipeline.unet
        parts = {DENOISER: ((_unet_key(k, unet), v) for k, v in unet.state_dict().items())}
        if open_clip:
            parts[open_clip] = _open_clip(encoders[0].state_dict())
        elif len(encoders) == 1:
            parts["cond_stage_model.transformer."] = _clip(encoders[0])
        else:
            parts["conditioner.embedders.0.transformer."] = _clip(encoders[0])
            parts["conditioner.embedders.1.model."] = _open_clip(encoders[1].state_dict())
    parts[vae] = _vae(pipeline.vae)
    return {prefix + key: weight for prefix, part in parts.items() for key, weight in part}


def _vae(vae):
    for key, weight in vae.state_dict().items():
        for pattern, original in VAE.items():
            key = re.sub(pattern, original, key)
        yield key, weight[..., None, None] if "attn_1" in key and weight.ndim == 2 else weight


def _clip(encoder):
    for key, weight in encoder.state_dict().items():
        yield key if key.startswith("text_") else f"text_model.{key}", weight


def _transformer(transformer):
    weights = transformer.state_dict()
    for (name, paths), kind in product(original_names(transformer).items(), ("weight", "bias")):
        if f"{paths[0]}.{kind}" in weights:
            weight = torch.cat([weights.pop(f"{path}.{kind}") for path in paths])
            # diffusers swaps the shift and the scale of a norm that has only those two.
            swapped = "adaLN" in name and len(weight) == 2 * transformer.inner_dim
            yield f"{name}.{kind}", weight.roll(len(weight) // 2, 0) if swapped else weight
    for key, weight in weights.items():
        for pattern, original in NORMS.items():
            key = re.sub(pattern, original, key)
        yield key, weight


def _open_clip(weights):
    if "text_projection.weight" in weights:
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
