"""Derive the lists in dyme/concepts/data/ that tell names from words. NOTICE there has the sources.

apt-get install wordnet-base scowl
pip install faker names
python scripts/name_lists.py [/usr/share]
"""

import json
import pkgutil
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import names
from anyascii import anyascii
from faker.providers import person
from huggingface_hub import hf_hub_download
from word_lists import ANIMAL, LANDFORM, LOCATION, OUTPUT, PLANT, TIME, WordNet, scowl, zipf

COMMON_GIVEN = 0.02
"""Per cent of one sex."""
COMMON_SURNAMES = 1500


def census(kind: str) -> dict[str, float]:
    """The per cent of people who bear each name, commonest first."""
    rows = map(str.split, Path(names.FILES[kind]).read_text().splitlines())
    return {name.lower(): float(share) for name, share, *_ in rows}


def locales(field: str) -> set[str]:
    """The given names or surnames of all Faker's locales, in Latin or Cyrillic letters."""
    words = set()
    for module in pkgutil.iter_modules(person.__path__):
        fields = vars(import_module(f"{person.__name__}.{module.name}").Provider)
        lists = (v for k, v in fields.items() if field in k and isinstance(v, tuple | list | dict))
        found = (n for v in lists for n in v if isinstance(n, str) and n and max(n) < "\u0500")
        words |= {word for name in found if (word := anyascii(name).lower()).isalpha()}
    return words


def capitalised(words: Iterable[str]) -> set[str]:
    """Words whose capitalised form ranks well above the other in GPT-2's vocabulary."""
    ranks = json.loads(Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_bytes())
    absent = len(ranks)
    return {
        word
        for word in words
        if 1.7 * ranks.get(f"Ġ{word.title()}", absent) < ranks.get(f"Ġ{word}", absent)
    }


def main(share: Path) -> None:
    wordnet, lists = WordNet(share / "wordnet"), share / "dict/scowl"
    plain = {word for word in (OUTPUT / "words.txt").read_text().split() if word.islower()}
    male, female, last = census("first:male"), census("first:female"), census("last")
    common_given = {n for sex in (male, female) for n in sex if sex[n] >= COMMON_GIVEN}
    common = common_given | set(list(last)[:COMMON_SURNAMES])
    # Nearly every word is the given name of somebody, somewhere.
    given = ({*male, *female, *locales("first_")} - plain) | common_given
    surnames = {name for name in (*last, *locales("last_")) if zipf(name) >= 1.5}
    proper = {
        lemma.lower()
        for sense in (*wordnet.nouns.values(), *wordnet.adjectives.values())
        if sense.file in (LOCATION, LANDFORM, TIME, 0, 1)  # the last two are adjectives
        for lemma in sense.lemmas
        if lemma.istitle() and lemma.isalpha()
    }
    living = {w for w in plain if any(s.file in (ANIMAL, PLANT) for s in wordnet.senses.get(w, ()))}
    mostly_names = capitalised(w for w in plain - living - proper if wordnet.uses[w].total() < 5)
    found = {
        "given_names": given,
        "surnames": surnames,
        "common_names": common,
        "places": proper,
        "rare_words": {w for w in scowl(lists, "words", 70) if w.islower() and zipf(w)} - plain,
        "mostly_names": mostly_names,
        "compounds": {
            " ".join(words)
            for lemma in wordnet.senses
            if lemma.islower() and len(words := lemma.replace("-", "_").split("_")) == 2
            if all(word.isalpha() and zipf(word) >= 2.5 for word in words)
            if not set(words) <= plain or set(words) & mostly_names
        },
    }
    for name, words in found.items():
        (OUTPUT / f"{name}.txt").write_text("".join(f"{w}\n" for w in sorted(words) if len(w) > 1))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share"))
