"""A simple cell skips the rules for reading one. It must be read as they would read it."""

import random
import re
from pathlib import Path

from dyme.concepts import lists
from dyme.concepts.lists import BadList, items, names, read_list, splitting, tree


def reading(text):
    try:
        found = read_list(text.encode(), "list.csv")
    except BadList as error:
        return str(error)
    return list(found.hierarchy.values()), found.warnings


def test_no_word_that_a_rule_looks_for_passes_for_simple(monkeypatch):
    rules = ("names", "splitting", "short_forms", "items")
    source = "".join(Path(lists.__file__).with_name(f"{name}.py").read_text() for name in rules)
    patterns = " ".join(re.findall(r'r?f?"[^"\n]*[|?][^"\n]*"', source))
    words = sorted({*re.findall("[A-Za-z]+", patterns), "aka", "TBD", "SpA", "known as", "such as"})
    rng, cells = random.Random(0), ["Estate of Zork", "all Zork characters"]
    for word in words:
        cased = rng.choice([word, word.title()])
        cells += [cased, f"{word} Zork", f"Zork {word}", f"Zork {cased} Mip"]
    rows = (f"{cell},{cell},{cell} 2\n,Mip {n},{cell}\n" for n, cell in enumerate(cells))
    simple = [row for row, cell in zip(rows, cells, strict=True) if names.is_simple(cell)]
    assert 0.5 * len(cells) < len(simple) < len(cells)

    text = "brand,character,aliases\n" + "".join(simple)
    monkeypatch.setattr(lists, "_MAX_WARNINGS", len(text))
    quickly = reading(text)
    for module in (items, splitting, tree):
        monkeypatch.setattr(module, "is_simple", lambda text: False)
    assert quickly == reading(text)
    assert len(quickly[0]) > len(simple)
