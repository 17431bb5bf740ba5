"""The text encoder. As Stable Diffusion's is, it is trained first and then frozen."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from benchmarks.demo.training.scenes import Phrase, Scenes, groups, idle_words
from benchmarks.small_models.folders import write_tokenizer
from benchmarks.small_models.loop import fit
from dyme.demo.catalogue import entries

WIDTH = 112
TOKENS = 48
UNLABELLED = -100


class CaptionTokens:
    """Token ids for captions, and what each phrase means, as a label on its last token."""

    def __init__(self, tokenizer: CLIPTokenizer) -> None:
        self.start, self.end = tokenizer.bos_token_id, tokenizer.eos_token_id
        self.encode = cache(lambda text: tokenizer.encode(text, add_special_tokens=False))
        names = ["", *(entry.name for entry in entries()), *groups()]
        self.meanings = {name: label for label, name in enumerate(names)}

    def __call__(self, captions: Sequence[Sequence[Phrase]]) -> tuple[Tensor, Tensor]:
        ids, labels = [], []
        for caption in captions:
            row, marks = [self.start], [0]
            for phrase in caption:
                tokens = self.encode(phrase.text)
                row += tokens
                inside = [UNLABELLED if phrase.means else 0] * (len(tokens) - 1)
                marks += [*inside, self.meanings[phrase.means]] if tokens else []
            ids.append((row[: TOKENS - 1] + [self.end] * TOKENS)[:TOKENS])
            labels.append((marks[: TOKENS - 1] + [UNLABELLED] * TOKENS)[:TOKENS])
        return torch.tensor(ids), torch.tensor(labels)


def train(folder: Path, steps: int = 1200) -> None:
    """Train a phrase's last token to name its subject, and the end token to name all of them."""
    tokenizer = write_tokenizer(folder / "tokenizer", TOKENS)
    tokens, scenes = CaptionTokens(tokenizer), Scenes(1, idle_words())
    encoder = CLIPTextModel(
        CLIPTextConfig(
            hidden_size=WIDTH,
            intermediate_size=2 * WIDTH,
            num_hidden_layers=2,
            num_attention_heads=4,
            max_position_embeddings=TOKENS,
        )
    )
    head = nn.Linear(WIDTH, len(tokens.meanings))

    def loss() -> Tensor:
        ids, labels = tokens([scene.caption for scene in scenes.batch(64)[2]])
        output = encoder(ids)
        each = functional.cross_entropy(head(output.last_hidden_state).mT, labels)
        named = functional.one_hot(labels.clamp(min=0), head.out_features).amax(1)[:, 1:]
        pooled = head(output.pooler_output)[:, 1:]
        return each + functional.binary_cross_entropy_with_logits(pooled, named.float())

    fit(nn.ModuleList([encoder, head]), loss, steps, rate=4e-3)
    encoder.half().save_pretrained(folder / "text_encoder")
