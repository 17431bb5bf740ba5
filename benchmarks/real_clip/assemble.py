"""Joins the stored model and OpenAI's CLIP text tower into one diffusers folder.

python -m benchmarks.real_clip.assemble [FOLDER]
"""

import re
import shutil
from pathlib import Path
from typing import Annotated

import typer
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from benchmarks.real_clip import ASSEMBLED, STORED

REPOSITORY = "timm/vit_base_patch32_clip_224.openai"
TOKENS = 40
"""The positions that are kept of CLIP's 77. The tower is causal, so their states are unchanged."""
OPEN_CLIP_NAMES = {
    r"^text_model\.": "",
    r"embeddings\.token_embedding": "token_embedding",
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"encoder\.layers": "transformer.resblocks",
    r"final_layer_norm": "ln_final",
    r"layer_norm": "ln_",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
    r"self_attn\.[qkv]_proj\.": "attn.in_proj_",
    r"self_attn": "attn",
}


def tokenizer() -> CLIPTokenizer:
    return CLIPTokenizer.from_pretrained(REPOSITORY, model_max_length=TOKENS)


def text_tower() -> CLIPTextModel:
    """OpenAI's ViT-B/32 text tower, under the names that transformers gives its weights."""
    tower = CLIPTextModel(CLIPTextConfig(max_position_embeddings=TOKENS))
    weights = {}
    with safe_open(hf_hub_download(REPOSITORY, "open_clip_model.safetensors"), "pt") as file:
        for name, own in tower.state_dict().items():
            published = name
            for pattern, replacement in OPEN_CLIP_NAMES.items():
                published = re.sub(pattern, replacement, published)
            weight = file.get_tensor(published)
            if fused := re.search(r"\.([qkv])_proj", name):
                weight = weight.chunk(3)["qkv".index(fused[1])]
            weights[name] = weight[: len(own)]
    tower.load_state_dict(weights)
    return tower.eval()


def assemble(folder: Annotated[Path, typer.Argument()] = ASSEMBLED) -> Path:
    text_tower().half().save_pretrained(folder / "text_encoder")
    tokenizer().save_pretrained(folder / "tokenizer")
    return Path(shutil.copytree(STORED, folder, dirs_exist_ok=True))


if __name__ == "__main__":
    typer.run(assemble)
