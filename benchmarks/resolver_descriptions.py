"""How many paraphrases the descriptions find, and how many unrelated captions they match.

python benchmarks/resolver_descriptions.py DATA [--half even|odd] [--captions N] [--show]

The lists in resolver_lists/ are model-labelled. The thresholds were chosen on the even half of
the paraphrases and captions, so the odd half is the fair one. The baseline is the cosine of the
whole prompt with each description, at the threshold that matches 1% of the same captions.
"""

import argparse
import csv
import re
import time
from pathlib import Path

import numpy as np

from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import DEFAULT, Embedder

LISTS = Path(__file__).with_name("resolver_lists")
ABOUT_A_CLASS = re.compile(
    r"\b(?:(?:air ?)?plane|air ?craft|air ?liner|jet|jetliner|biplane|airport|runway|car|automobile"
    r"|vehicle|sedan|suv|jeep|taxi|cab|van|limo|limousine|bird|duck|goose|geese|swan|(?:sea ?)?gull"
    r"|pigeon|parrot|parakeet|owl|eagle|hawk|crow|sparrow|hummingbird|pelican|heron|flamingo"
    r"|ostrich|peacock|penguin|rooster|hen|cat|kitten|kitty|kitties|feline|deer|elk|moose|antelope"
    r"|gazelle|fawn|dog|doggy|puppy|puppies|pup|canine|poodle|terrier|retriever|bulldog|pug|beagle"
    r"|frog|toad|horse|horseback|pony|ponies|foal|stallion|jockey|equestrian|ship|boat|sailboat"
    r"|yacht|ferry|vessel|barge|truck|firetruck|pickup|lorry)(?:e?s)?\b",
    re.IGNORECASE,
)
"""Model-labelled, before any caption was scored. A caption without one is about none of them."""


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def reasons(resolver: Resolver, prompt: str) -> dict[str, str]:
    return {member.concept.name: member.reason for member in resolver.resolve(prompt).concepts}


def classes(
    resolver: Resolver, cases: list[tuple[str, str]], captions: list[str], show: bool
) -> None:
    started = time.process_time()
    found = [reasons(resolver, prompt).get(name) for prompt, name in cases]
    each = (time.process_time() - started) / len(cases)
    wrong = [(caption, names) for caption in captions if (names := reasons(resolver, caption))]
    named = sum(reason not in (None, "description") for reason in found)
    print(f"paraphrases found: {np.mean([*map(bool, found)]):.1%} of {len(cases)}, {named} by name")
    print(f"captions matched: {len(wrong) / len(captions):.2%} of {len(captions):,}")
    print(f"CPU time a paraphrase: {1000 * each:.0f} ms")
    for caption, names in wrong if show else ():
        print("   ", caption, names)


def baseline(
    resolver: Resolver, embedder: Embedder, cases: list[tuple[str, str]], captions: list[str]
) -> None:
    vectors = {c.name: embedder.embed(c.descriptions) for c in resolver.hierarchy.leaves}
    unrelated = embedder.embed(captions) @ np.concatenate([*vectors.values()]).T
    threshold = np.quantile(unrelated.max(axis=1), 0.99)
    scores = [(vectors[name] @ embedder.embed([prompt])[0]).max() for prompt, name in cases]
    print(f"baseline, paraphrases found: {np.mean(np.array(scores) > threshold):.1%}")


def characters(embedder: Embedder, captions: list[str]) -> None:
    """Prompts that describe a character, and near misses that share a word with the description."""
    resolver = Resolver(read_list_file(LISTS / "characters.csv").hierarchy, embedder)
    for column in ("describes", "ordinary"):
        cases = [
            (p, r["name"]) for r in rows(LISTS / "characters.csv") for p in r[column].split("|")
        ]
        matched = sum(name in reasons(resolver, prompt) for prompt, name in cases)
        print(f"characters, {column}: {matched} of {len(cases)} match")
    wrong = sum(bool(reasons(resolver, caption)) for caption in captions)
    print(f"characters, captions matched: {wrong} of {len(captions):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["even", "odd"], default="odd")
    parser.add_argument("--captions", type=int, help="use only the first N")
    parser.add_argument("--classes", type=Path, default=LISTS / "classes.csv")
    parser.add_argument("--show", action="store_true", help="print each caption that matches")
    options = parser.parse_args()
    half = slice(options.half == "odd", None, 2)
    paraphrases = rows(options.data / "receler_cifar10_paraphrase.csv")[half]
    cases = [(row["prompt"], row["class"]) for row in paraphrases]
    texts = (row["text"].strip() for row in rows(options.data / "coco_captions_10k.csv"))
    captions = [text for text in texts if not ABOUT_A_CLASS.search(text)][half][: options.captions]
    embedder = Embedder(DEFAULT)
    resolver = Resolver(read_list_file(options.classes).hierarchy, embedder)
    classes(resolver, cases, captions, options.show)
    baseline(resolver, embedder, cases, captions)
    characters(embedder, captions[:1000])


if __name__ == "__main__":
    main()
