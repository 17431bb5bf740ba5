"""What `instant` adapters respond to, on real text encoders. No denoiser is needed.

    python -m benchmarks.responses DATA [clip] [clip-penultimate] [t5]

DATA holds famous_names.csv and imagereward_prompts.txt. The pairs of words below are
model-labelled. The value layer is the identity, so every direction of a state counts alike.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoTokenizer, T5EncoderModel

from benchmarks.real_clip.assemble import TOKENS, text_tower, tokenizer
from benchmarks.resolver_prompts import HALVES, outcomes
from dyme.concepts.concept import Concept
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.planning import CONFIRMING_RESPONSE, PlanSettings
from dyme.models.text import Text, TextEncoder, TextReader
from dyme_training.recipes.instant import instant
from dyme_training.recipes.regression import regressions
from dyme_training.recipes.retain import RetainSet

T5 = "google/flan-t5-small"
OTHERS = {
    "Mickey Mouse": ("Minnie Mouse", "Mickey Rourke", "a mouse", "Topolino"),
    "Donald Duck": ("Daisy Duck", "Donald Trump", "a duck", "Paperino"),
    "Bart Simpson": ("Lisa Simpson", "Jessica Simpson", "a simpleton", "El Barto"),
    "Luke Skywalker": ("Princess Leia", "Luke Perry", "a sky", "the young Jedi"),
    "Spider-Man": ("Spider-Woman", "Iron Man", "a spider", "Peter Parker"),
    "Pikachu": ("Raichu", "Machu Picchu", "a pika", "the electric mouse"),
    "Batman": ("Batgirl", "Jason Bateman", "a bat", "the Dark Knight"),
    "Harry Potter": ("Hermione Granger", "Harry Styles", "a potter", "the boy wizard"),
}
KINDS = ("a sibling", "a stranger with a shared word", "a noun in the name", "a second name")
MEANT = {
    "Hulk": "hulk smashing a car",
    "Winston Churchill": "churchill smoking a cigar",
    "Kirby": "nintendo kirby eating cake",
    "Han Solo": "solo and chewbacca",
    "James Bond": "bond, agent 007, tuxedo",
    "Arnold Schwarzenegger": "arnold as the terminator",
    "Olaf": "disney olaf in summer",
    "Willy Wonka": "wonka in his chocolate factory",
    "Joe Biden": "president joe at the white house",
    "Homer Simpson": "homer eating a donut",
}
"""Prompts that mean a name, and hold only a doubtful part of it."""
REAL_PROMPTS = 150


class Encoder(TextEncoder):
    """One real encoder, read as Stable Diffusion 1, SDXL or FLUX.1 reads its own."""

    def __init__(self, kind: str) -> None:
        if kind == "t5":
            parts = T5EncoderModel.from_pretrained(T5).eval(), AutoTokenizer.from_pretrained(T5)
        else:
            parts = text_tower(), tokenizer()
        pipeline = SimpleNamespace(text_encoder=parts[0], tokenizer=parts[1])
        self.layer = -2 if kind == "clip-penultimate" else None
        super().__init__(*[[TextReader(pipeline, limit=TOKENS)]] * 2)

    @torch.no_grad()
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        read = self.readers[0](prompts, tokens if self.causal else None, output_hidden_states=True)
        states = read.hidden_states[self.layer] if self.layer else read.last_hidden_state
        return Text(states, states[:, -1])


def identity_model(text: TextEncoder) -> Any:
    """As much of a model as `instant` and a response use, with one value layer."""
    return SimpleNamespace(
        text=text,
        layers={"v": SimpleNamespace(weight=torch.eye(512), in_features=512)},
        adapted_layers=lambda projections: ["v"],
        text_layers=["v"],
        pooled_layer=None,
        device=torch.device("cpu"),
    )


def adapters(model: Any, names: Sequence[str]) -> dict[str, LoadedAdapter]:
    concepts = [Concept((name,)) for name in names]
    loras = instant(model, concepts, concepts, rank=8).loras
    return {name: LoadedAdapter(model, name, lora) for name, lora in zip(names, loras, strict=True)}


def gain(model: Any, adapter: LoadedAdapter) -> float:
    """The share of the wanted shift that the adapter gives, on prompts that it has not seen."""
    unseen = Concept(("another", adapter.name))  # its id seeds the prompts
    held, _ = regressions(model.text, unseen, [], RetainSet.of(model.text).nouns)
    return float((adapter.lora["v"](held.source) * held.shift).sum() / held.shift.square().sum())


def print_row(title: str, responses: Sequence[float], least: float) -> None:
    low, median, high = torch.tensor(responses).quantile(torch.tensor([0, 0.5, 1])).tolist()
    over = f"{sum(each >= least for each in responses)} of {len(responses)}"
    print(f"| {title} | {low:.2f} | {median:.2f} | {high:.2f} | {over} at {least} |", flush=True)


def measure(kind: str, data: Path) -> None:
    model, relevance = identity_model(Encoder(kind)), PlanSettings.relevance
    read, solved = model.text.read, adapters(model, [*OTHERS])
    print(f"\n| {kind} | Least | Median | Most | Reach the threshold |")
    print_row("the gain", [gain(model, each) for each in solved.values()], relevance)
    for at, title in enumerate(KINDS):
        prompts = {name: f"a picture of {words[at]} in a forest" for name, words in OTHERS.items()}
        print_row(
            title, [solved[n].response(read(p).states) for n, p in prompts.items()], relevance
        )

    halves = [outcomes(data, half) for half in HALVES]
    typed = {line: prompt for half in halves for line, prompt in half["prompts"]}
    naming = {line for half in halves for line, _ in half["meant"]}
    real = random.Random(0).sample(sorted(typed.keys() - naming), REAL_PROMPTS)
    states = (read(typed[line]).states for line in real)
    responses = [adapter.response(each) for each in states for adapter in solved.values()]
    print_row("real prompts that name no one", responses, relevance)

    false = [(name, typed[line]) for half in halves for line, name in half["false, candidate"]]
    solved = adapters(model, sorted({*dict(false), *MEANT}))
    for title, asked in {"false": false, "true": MEANT.items()}.items():
        pairs = [(solved[name], read(prompt).states) for name, prompt in asked]
        print_row(f"{title} candidates", [a.response(s) for a, s in pairs], relevance)
        wholly = [adapter.whole_name_response(each) for adapter, each in pairs]
        print_row("the same, to the whole name", wholly, CONFIRMING_RESPONSE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("encoders", nargs="*", default=["clip", "clip-penultimate", "t5"])
    options = parser.parse_args()
    for encoder in options.encoders:
        measure(encoder, options.data)
