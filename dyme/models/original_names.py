"""Maps layer names of the original SD, SD3 and FLUX.1 code, as LoRA trainers use, to diffusers'.

diffusers' LoRA converters cover only some of these, and drop other tensors without an error.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from diffusers import FluxTransformer2DModel, SD3Transformer2DModel, UNet2DConditionModel

Names = dict[str, list[str]]
"""For each original layer, the paths of diffusers' layers that hold its outputs, in order."""

QKV, TEXT_QKV = "attn.to_q attn.to_k attn.to_v", "attn.add_q_proj attn.add_k_proj attn.add_v_proj"
LAST = {"final_layer.linear": "proj_out", "final_layer.adaLN_modulation.1": "norm_out.linear"}
FLUX = LAST | {
    "img_in": "x_embedder",
    "txt_in": "context_embedder",
    **{
        f"{theirs}_in.{layer}_layer": f"time_text_embed.{ours}_embedder.linear_{number}"
        for theirs, ours in {"time": "timestep", "vector": "text", "guidance": "guidance"}.items()
        for number, layer in enumerate(("in", "out"), 1)
    },
}
FLUX_DOUBLE = {
    "img_attn.qkv": QKV,
    "img_attn.proj": "attn.to_out.0",
    "img_mlp.0": "ff.net.0.proj",
    "img_mlp.2": "ff.net.2",
    "img_mod.lin": "norm1.linear",
    "txt_attn.qkv": TEXT_QKV,
    "txt_attn.proj": "attn.to_add_out",
    "txt_mlp.0": "ff_context.net.0.proj",
    "txt_mlp.2": "ff_context.net.2",
    "txt_mod.lin": "norm1_context.linear",
    # XLabs' trainer has names of its own.
    "processor.qkv_lora1": QKV,
    "processor.proj_lora1": "attn.to_out.0",
    "processor.qkv_lora2": TEXT_QKV,
    "processor.proj_lora2": "attn.to_add_out",
}
FLUX_SINGLE = {
    "linear1": f"{QKV} proj_mlp",
    "linear2": "proj_out",
    "modulation.lin": "norm.linear",
    "processor.qkv": QKV,
    "processor.proj": "proj_out",
}
SD3 = LAST | {
    "x_embedder.proj": "pos_embed.proj",
    "t_embedder.mlp.0": "time_text_embed.timestep_embedder.linear_1",
    "t_embedder.mlp.2": "time_text_embed.timestep_embedder.linear_2",
    "y_embedder.mlp.0": "time_text_embed.text_embedder.linear_1",
    "y_embedder.mlp.2": "time_text_embed.text_embedder.linear_2",
}
SD3_JOINT = {
    "x_block.attn.qkv": QKV,
    "x_block.attn.proj": "attn.to_out.0",
    "x_block.attn2.qkv": "attn2.to_q attn2.to_k attn2.to_v",
    "x_block.attn2.proj": "attn2.to_out.0",
    "x_block.mlp.fc1": "ff.net.0.proj",
    "x_block.mlp.fc2": "ff.net.2",
    "x_block.adaLN_modulation.1": "norm1.linear",
    "context_block.attn.qkv": TEXT_QKV,
    "context_block.attn.proj": "attn.to_add_out",
    "context_block.mlp.fc1": "ff_context.net.0.proj",
    "context_block.mlp.fc2": "ff_context.net.2",
    "context_block.adaLN_modulation.1": "norm1_context.linear",
}
UNET = {
    "time_embed.0": "time_embedding.linear_1",
    "time_embed.2": "time_embedding.linear_2",
    "label_emb.0.0": "add_embedding.linear_1",
    "label_emb.0.2": "add_embedding.linear_2",
    "input_blocks.0.0": "conv_in",
    "out.2": "conv_out",
}
RESNET = {
    "in_layers.2": "conv1",
    "emb_layers.1": "time_emb_proj",
    "out_layers.3": "conv2",
    "skip_connection": "conv_shortcut",
}


def original_names(denoiser: Any) -> Names:
    """The original names of the denoiser's layers, and of some that only its variants have."""
    match denoiser:
        case FluxTransformer2DModel():
            double = _blocks(denoiser, FLUX_DOUBLE, "double_blocks", "transformer_blocks")
            single = _blocks(denoiser, FLUX_SINGLE, "single_blocks", "single_transformer_blocks")
            return _under(FLUX) | double | single
        case SD3Transformer2DModel():
            return _under(SD3) | _blocks(denoiser, SD3_JOINT, "joint_blocks", "transformer_blocks")
        case UNet2DConditionModel():
            return _unet(denoiser)
    return {}


def _under(table: Mapping[str, str], theirs: str = "", ours: str = "") -> Names:
    return {theirs + name: [ours + p for p in paths.split()] for name, paths in table.items()}


def _blocks(denoiser: Any, table: Mapping[str, str], theirs: str, ours: str) -> Names:
    names: Names = {}
    for number in range(len(denoiser.get_submodule(ours))):
        names |= _under(table, f"{theirs}.{number}.", f"{ours}.{number}.")
    return names


def _unet(unet: Any) -> Names:
    """Map the original U-Net's flat `input_blocks` and `output_blocks` to diffusers' paths."""
    down, up = list[list[str]](), list[list[str]]()
    for level, block in enumerate(unet.down_blocks):
        down += _stages(block, f"down_blocks.{level}")
        down += [[f"down_blocks.{level}.downsamplers.0"]] if block.downsamplers else []
    for level, block in enumerate(unet.up_blocks):
        up += _stages(block, f"up_blocks.{level}")
        up[-1] += [f"up_blocks.{level}.upsamplers.0"] if block.upsamplers else []
    stages = {"middle_block": [p for stage in _stages(unet.mid_block, "mid_block") for p in stage]}
    stages |= {f"input_blocks.{number}": stage for number, stage in enumerate(down, 1)}
    stages |= {f"output_blocks.{number}": stage for number, stage in enumerate(up)}

    names = _under(UNET)
    for stage, paths in stages.items():
        for place, path in enumerate(paths):
            same = {inner: inner for inner, _ in unet.get_submodule(path).named_modules() if inner}
            renamed = {"resnets": RESNET, "downsamplers": {"op": "conv"}}
            table = renamed.get(path.split(".")[-2], same)
            names |= _under(table, f"{stage}.{place}.", f"{path}.")
    return names


def _stages(block: Any, path: str) -> Iterator[list[str]]:
    """Yield the path of each resnet in a U-Net block, with that of any attention after it."""
    attentions = len(getattr(block, "attentions", ()))
    for number in range(len(getattr(block, "resnets", ()))):
        attention = [f"{path}.attentions.{number}"] if number < attentions else []
        yield [f"{path}.resnets.{number}", *attention]
