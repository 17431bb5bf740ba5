"""CLIP's byte-pair vocabulary, as the files that transformers reads."""

import json
from pathlib import Path

from open_clip.tokenizer import SimpleTokenizer
from transformers import CLIPTokenizer
from wordfreq import top_n_list

from dyme.demo.catalogue import entries

BYTE_TOKENS = 512
START, END = "<|startoftext|>", "<|endoftext|>"


def write_tokenizer(folder: Path, limit: int, merges: int | None = None) -> CLIPTokenizer:
    """Save CLIP's tokenizer, whole or cut to its first `merges`, and load it."""
    clip = SimpleTokenizer()
    pairs = list(clip.bpe_ranks)[:merges]
    tokens = [*list(clip.encoder)[: BYTE_TOKENS + len(pairs)], START, END]
    config = {"tokenizer_class": "CLIPTokenizer", "model_max_length": limit, "pad_token": END}
    numbered = {token: number for number, token in enumerate(tokens)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "vocab.json": json.dumps(numbered, ensure_ascii=False, separators=(",", ":")),
        "merges.txt": "\n".join(["#version: 0.2", *map(" ".join, pairs), ""]),
        "tokenizer_config.json": json.dumps(config),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return CLIPTokenizer.from_pretrained(folder)


def idle_words() -> list[str]:
    """English words that ask for nothing in the catalogue, the commonest ones more often."""
    taken = {way.lower() for e in entries() for way in (e.name, e.second_name, e.brand)}
    words = [word for word in top_n_list("en", 30_000) if word not in taken]
    return words + words[:3000] * 5
