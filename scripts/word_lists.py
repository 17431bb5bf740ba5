"""Derive dyme/concepts/data/{nouns,kinds,words}.txt from WordNet, SCOWL and wordfreq.

apt-get install wordnet-base scowl
python scripts/word_lists.py [/usr/share]
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from anyascii import anyascii
from wordfreq import top_n_list, zipf_frequency

OUTPUT = Path(__file__).parents[1] / "dyme/concepts/data"
NOUNS = 3500

# WordNet's lexicographer files.
ANIMAL, ARTIFACT, FOOD, LOCATION, LANDFORM, PERSON, PLANT, TIME = 5, 6, 13, 15, 17, 18, 20, 28
THINGS = {ANIMAL, ARTIFACT, FOOD, LANDFORM, PLANT}
# People count only by their trade, which also leaves out the words for what someone is.
TRADES = {"skilled_worker", "performer", "athlete", "health_professional", "sovereign", "artist"}
SHAPELESS = {"drug", "microorganism", "animal_group", "system", "body_covering", "undergarment"}
OFFENSIVE_USAGE = {"disparagement", "ethnic_slur", "obscenity"}
OFFENSIVE_GLOSS = re.compile(
    r"offensive|derogat|disparag|vulgar|obscen|slur|sexual(?!ly (?:mature|reprod))|erotic|porn|"
    r"prostitut|genital|penis|vagina|nude|naked|striptease|breasts|buttock|contracept|menstrua|"
    r"excrement|feces|torture|slave|execut(?:ion|ing) (?:of|by)|homosexual|cannabis|marijuana"
)
# Words whose sexual or abusive sense WordNet lacks, or does not mark (model-labelled).
UNSUITABLE = """
    booby brat breech cannabis contraceptive coon cracker dickey doggy fool garter geek glutton
    gynaecologist gynecologist hag harem harpy hoe hookup kamikaze knickers marijuana mammogram
    nipple noose pussycat redhead showgirl sod sucker swinger tampon vibrator wiener
"""


@dataclass(frozen=True)
class Sense:
    file: int
    lemmas: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    gloss: str


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.nouns = dict(self._read(folder / "data.noun"))
        self.adjectives = dict(self._read(folder / "data.adj"))
        self.senses: dict[str, list[Sense]] = defaultdict(list)
        for sense in self.nouns.values():
            for lemma in sense.lemmas:
                self.senses[lemma].append(sense)
        self.ranked = {  # each noun's senses, the commonest first
            line.split()[0]: re.findall(r"\b\d{8}\b", line)
            for line in (folder / "index.noun").read_text().splitlines()
            if not line.startswith(" ")
        }
        self.other_senses = Counter(
            lemma
            for part in ("verb", "adj", "adv")
            for _, sense in self._read(folder / f"data.{part}")
            for lemma in sense.lemmas
        )
        self.verb_forms = {line.split()[0] for line in (folder / "verb.exc").open()}
        self.uses: dict[str, Counter[int]] = defaultdict(Counter)  # in a tagged corpus, by file
        for line in (folder / "cntlist.rev").read_text().splitlines():
            key, _, count = line.split()
            self.uses[key.partition("%")[0]][int(key.split(":")[1])] += int(count)

    @staticmethod
    def _read(path: Path) -> Iterator[tuple[str, Sense]]:
        for line in path.read_text().splitlines():
            if line[0].isdigit():
                head, _, gloss = line.partition(" | ")
                offset, file, _, count, *rest = head.split()
                end = 2 * int(count, 16)
                lemmas = tuple(lemma.partition("(")[0] for lemma in rest[:end:2])
                links = tuple(re.findall(r"(@|;u) (\d{8}) n", head))
                yield offset, Sense(int(file), lemmas, links, gloss.partition('; "')[0])

    def above(self, sense: Sense, link: str = "@") -> set[str]:
        linked = [self.nouns[offset] for kind, offset in sense.links if kind == link]
        return {s.lemmas[0] for s in linked}.union(*(self.above(s, link) for s in linked))

    def is_drawable(self, word: str) -> bool:
        """Most uses of the word, or failing a count, most of its senses, are of a thing."""
        senses = self.senses.get(word, [])
        for sense in senses:
            if self.above(sense, ";u") & OFFENSIVE_USAGE or OFFENSIVE_GLOSS.search(sense.gloss):
                return False
        things = [
            sense
            for sense in senses
            if (sense.file in THINGS and not self.above(sense) & SHAPELESS)
            or (sense.file == PERSON and TRADES & {sense.lemmas[0], *self.above(sense)})
        ]
        uses = self.uses[word]
        if word in self.verb_forms or (word.endswith("ing") and uses.total() < 3):
            return False
        if uses.total() >= 3:
            return sum(uses[file] for file in {s.file for s in things}) >= 0.6 * uses.total()
        return bool(things) and len(things) >= (len(senses) + self.other_senses[word]) / 2


@cache
def zipf(word: str) -> float:
    return zipf_frequency(word, "en")


def scowl(folder: Path, kind: str, size: int) -> set[str]:
    paths = (p for p in folder.glob(f"*-{kind}.*") if int(p.suffix[1:]) <= size)
    chosen = (p for p in paths if p.name.startswith(("english-", "american-", "british-")))
    return {w for p in chosen for w in anyascii(p.read_text()).split() if w.isalpha()}


def everyday_names(wordnet: WordNet) -> set[str]:
    """Proper words that single nobody out: places, peoples, dates, and names that many bear."""
    bearers = Counter(
        word
        for sense in wordnet.nouns.values()
        if sense.file == PERSON
        for word in {w for lemma in sense.lemmas for w in lemma.split("_") if w.istitle()}
    )
    senses = [s for s in wordnet.nouns.values() if s.file in (LOCATION, LANDFORM, TIME)]
    public = {w for s in (*senses, *wordnet.adjectives.values()) for w in s.lemmas if w.istitle()}
    pieces = {piece for name in public if name.count("_") == 1 for piece in name.split("_")}
    return {
        *(word for name in public for word in (name, f"{name}s") if zipf(word) >= 3.5),
        *(word for word in pieces if zipf(word) >= 4.2),
        *(word for word, count in bearers.items() if count > 1 and zipf(word) >= 4.0),
    }


def kinds(wordnet: WordNet) -> Iterator[str]:
    """A line a kind of thing: its names, a tab, and the first name of each kind above it.

    Each name stands only for the commonest of its senses that is a thing.
    """
    names = defaultdict(list)
    for lemma, offsets in wordnet.ranked.items():
        words = re.split("[_-]", lemma)
        things = [offset for offset in offsets if wordnet.nouns[offset].file in THINGS - {LANDFORM}]
        known = all(word.isalpha() and zipf(word) >= 1.3 for word in words)
        if things and known and len(lemma) > 2 and len(words) <= 3:
            names[things[0]].append(" ".join(words))

    def parents(offset: str) -> Iterator[str]:
        for link, above in wordnet.nouns[offset].links:
            if link == "@":
                yield from names[above][:1] if above in names else parents(above)

    return (f"{'|'.join(own)}\t{'|'.join(parents(offset))}\n" for offset, own in names.items())


def main(share: Path) -> None:
    wordnet, lists = WordNet(share / "wordnet"), share / "dict/scowl"
    plain = {word for word in scowl(lists, "words", 50) if word.islower()}
    proper = {w.lower() for kind in ("upper", "proper-names") for w in scowl(lists, kind, 50)}
    # "sally" and "homer" are in the dictionary, but a prompt that has them means the name.
    familiar = scowl(lists, "words", 35)
    plain = {word for word in plain if word not in proper or word in familiar}

    words = {word for word in plain if zipf(word) >= 1.5 and len(word) > 1} | {"a", "i"}
    words |= {name for name in everyday_names(wordnet) if name[1:].isalpha()} - {
        *map(str.title, words)
    }
    (OUTPUT / "words.txt").write_text("".join(f"{w}\n" for w in sorted(words, key=str.lower)))

    (OUTPUT / "kinds.txt").write_text("".join(kinds(wordnet)))

    nouns = [
        word
        for word in top_n_list("en", 100_000)
        if len(word) > 2 and word in plain and wordnet.is_drawable(word)
        if word not in UNSUITABLE.split()
        if not (word.endswith("s") and word[:-1] in wordnet.senses)
        if word not in proper or wordnet.uses[word].total() >= 3 or zipf(word) < 4
    ]
    (OUTPUT / "nouns.txt").write_text("".join(f"{noun}\n" for noun in nouns[:NOUNS]))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share"))
