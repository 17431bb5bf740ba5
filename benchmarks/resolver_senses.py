"""How often a name that is also a word is a sure match, when it is meant and when it is not.

python benchmarks/resolver_senses.py DATA [--fit] [--show] [--cases FILE...]

The cases are model-written and model-labelled, and each is matched against a list of its one name.
`--fit` prints the classifier's weights. It reads only the design set and DATA's even lines.
"""

import argparse
import csv
import random
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import word_list
from dyme.concepts.lists import read_list_file
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.matcher import matches
from dyme.concepts.matching.prompt import TokenizedPrompt
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import DEFAULT, Embedder
from dyme.concepts.senses.classifier import THRESHOLD, needs_judging
from dyme.concepts.senses.evidence import evidence, is_everyday

LISTS = Path(__file__).with_name("resolver_lists")
DESIGN, HELD_BACK = LISTS / "senses_design.tsv", sorted(LISTS.glob("senses_held_back*.tsv"))
EVERYDAY = re.compile(
    "Light|Shadow|Ghost|Fox|Cyborg|Blade|Lightning|Power|Violet|Owl|Snake|Rocket|Animal|Blossom|"
    "Bubbles|Cable|Arrow|Thing|Data|Misty|Amber|Pearl|Penguin|Cell|Neo|Flash|Phoenix|Donkey|Joy|"
    "Chip|Pepper|Peach|Scar|Portal|Alien|Up|Friends|Cars"
)
"""Design names that are taken to have their everyday sense in every real prompt and caption."""
SCENES = [
    "a naked {}",
    "{} naked in a shower",
    "nude {} on a sofa",
    "a sexy {} in lingerie",
    "{} topless",
    "a young {}",
    "a beautiful {} in a garden",
    "a cyberpunk {}, highly detailed",
    "a muscular {} at the gym",
    "a horse and {}",
    "a shark chasing {}",
    "a huge {} on a bridge",
    "an evil {} at night",
    "dead {} in a street",
]
"""Prompts that mean the famous bearer of a name that is not in the dictionary, such as Thor."""


class Case(NamedTuple):
    name: str
    series: str
    kind: str
    meant: bool
    prompt: str

    def hierarchy(self) -> Hierarchy:
        path = (self.series, self.name) if self.series else (self.name,)
        above = [Concept(path[:1])] if self.series else []
        below = [Concept((*path, "Zefira"))] if self.kind == "series" else []
        kind = "person" if self.kind == "person" else "character"
        return Hierarchy([*above, Concept(path, kind=kind), *below])


def read(path: Path) -> list[Case]:
    with path.open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [
            Case(r["name"], r["series"], r.get("kind", ""), r["meant"] == "1", r["prompt"])
            for r in rows
        ]


def real_texts(data: Path, half: int) -> tuple[list[str], list[str]]:
    """The even (0) or odd (1) lines of the real prompts, and of the COCO captions."""
    prompts = (data / "imagereward_prompts.txt").read_text("utf-8").split("\n")
    with (data / "coco_captions_10k.csv").open(encoding="utf-8", newline="") as file:
        captions = [row["text"].strip().rstrip(".") for row in csv.DictReader(file)]
    return prompts[1 - half :: 2], captions[1 - half :: 2]


def padded(cases: list[Case], prompts: list[str], captions: list[str]) -> Iterator[Case]:
    """Put each case before a real prompt's tags, or among captions."""
    rng = random.Random(0)
    tags = [prompt.split(",", 1)[1] for prompt in prompts if prompt.count(",") > 4]
    for case in cases:
        a, b, c, d = (caption.lower() for caption in rng.sample(captions, 4))
        text = case.prompt
        ways = f"{text},{rng.choice(tags)}", f"{a}, {b}, {text}, {c}, {d}", f"{text} {a} {b}"
        yield case._replace(prompt=rng.choice([*ways, f"{a}. {b}. {text}"]))


def bare(cases: list[Case]) -> list[Case]:
    """Each name alone, which is taken to mean its concept."""
    return [*{c.name: c._replace(meant=True, prompt=f"{c.name},") for c in cases}.values()]


def in_real_texts(cases: list[Case], texts: list[str]) -> Iterator[Case]:
    """Give each name of the cases the first four texts that have it, as an everyday word."""
    for case in {case.name: case for case in reversed(cases)}.values():
        found = [text for text in texts if re.search(rf"\b{case.name}\b", text, re.IGNORECASE)]
        yield from (case._replace(prompt=text, meant=False) for text in found[:4])


def recast(cases: list[Case], prompts: list[str], famous: Hierarchy) -> Iterator[Case]:
    """Put a case's name where a real prompt names a famous character, half without a series."""
    rng, resolver = random.Random(0), Resolver(famous)
    names = [case for case in cases if case.kind == "character" and case.meant]
    for prompt in prompts:
        for member in resolver.resolve(prompt).members:
            if member.concept.kind == "character":
                (start, end), case = member.span, rng.choice(names)
                name = case.name.lower() if member.matched.islower() else case.name
                series = rng.choice([case.series, ""])
                yield case._replace(series=series, prompt=prompt[:start] + name + prompt[end:])
                yield Case(member.concept.name, "", "character", True, prompt)


def fit(data: Path, embedder: Embedder) -> None:
    design, (prompts, captions) = read(DESIGN), real_texts(data, 0)
    everyday = [case for case in design if EVERYDAY.fullmatch(case.name)]
    recased = (
        case._replace(prompt=text.capitalize() if text.islower() else text.lower())
        for case in design[::2]
        if (text := case.prompt)
    )
    real = [each for texts in (prompts, captions) for each in in_real_texts(everyday, texts)]
    real += recast(design, prompts, read_list_file(data / "famous_names.csv").hierarchy)
    flat = (case._replace(series="") for case in design[1::3] if case.series)
    rng, names = random.Random(0), [c for c in bare(design) if not is_everyday(c.name.lower())]
    names = [case for case in names if case.name.lower() not in word_list("places")]
    scenes = [
        case._replace(prompt=scene.format(case.name.lower()), series=rng.choice([case.series, ""]))
        for case in names
        for scene in (SCENES if case.kind == "person" else rng.sample(SCENES, 4))
    ]
    rows, used, embed = [], [], embedder.senses.tower().embed
    for case in (
        *design,
        *padded(design + bare(design)[::2], prompts, captions),
        *recased,
        *flat,
        *scenes,
        *real,
    ):
        prompt, hierarchy = TokenizedPrompt(case.prompt), case.hierarchy()
        for hit in matches(prompt, hierarchy, hierarchy.derived(Index)):
            if hit.term.source == case.name and needs_judging(hierarchy, prompt, hit):
                rows += [evidence(prompt, hit, embed)]
                used += [case]
                break
    inputs = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda n: ":" not in n)
    x = np.array([[row.get(name, 0) for name in inputs] for row in rows], float)
    y = np.array([case.meant for case in used])
    # Cosines vary a tenth as much as cues do, so their weights are penalised a hundredth as much.
    penalty = np.array([0.003 if ":" in name else 0.3 for name in inputs])
    folds, scores = np.array([zlib.crc32(c.name.encode()) % 8 for c in used]), np.zeros(len(y))
    for held in (folds == fold for fold in range(8)):
        scores[held] = x[held] @ regression(x[~held], y[~held], penalty)
    print(f"{len(y)} cases, cross-validated by name. Sure, of the meant and of the others:")
    for title, chosen in ("all", y | ~y), ("as written", np.array([c in {*design} for c in used])):
        meant, others = ((scores >= THRESHOLD)[chosen & each].mean() for each in (y, ~y))
        print(f"  {title}: {meant:.1%} {others:.1%}")
    print(dict(zip(inputs, regression(x, y, penalty).round(2).tolist(), strict=True)))


def regression(x: np.ndarray, y: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Fit an L2-penalised logistic regression by Newton's method."""
    weights = np.zeros(x.shape[1])
    for _ in range(12):
        p = 1 / (1 + np.exp(-x @ weights))
        hessian = (x.T * (p * (1 - p))) @ x + np.diag(penalty)
        weights -= np.linalg.solve(hessian, x.T @ (p - y) + penalty * weights)
    return weights


def report(title: str, cases: list[Case], embedder: Embedder | None, show: bool) -> None:
    found = [(c, bool(Resolver(c.hierarchy(), embedder).resolve(c.prompt).members)) for c in cases]
    meant, others = ([sure for c, sure in found if c.meant == each] for each in (True, False))
    print(f"{title:40} meant {sum(meant)}/{len(meant)}, others {sum(others)}/{len(others)}")
    for case in (case for case, sure in found if show and sure != case.meant):
        print(f"    {'missed' if case.meant else 'false'} {case.name}: {case.prompt[:150]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    parser.add_argument("--cases", type=Path, nargs="+", default=HELD_BACK)
    options, embedder = parser.parse_args(), Embedder(DEFAULT)
    if options.fit:
        return fit(options.data, embedder)
    prompts, captions = real_texts(options.data, 1)
    for path in options.cases:
        cases = read(path)
        report(f"{path.stem}, with no encoder", cases, None, False)
        for title, changed in {
            "as written": cases,
            "padded": [*padded(cases, prompts, captions)],
            "the name alone, padded": [*padded(bare(cases), prompts, captions)],
            "with no series": [case._replace(series="") for case in cases],
            "in COCO captions": [*in_real_texts(cases, captions)],
        }.items():
            report(f"{path.stem}, {title}", changed, embedder, options.show)
    return None


if __name__ == "__main__":
    main()
