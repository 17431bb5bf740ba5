"""The lists that methods are evaluated on."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.demo import catalogue
from dyme_adapters.errors import DymeError

SHEET, CATALOGUE = "artwork.png", "catalogue.csv"
"""The files in a small model's folder that hold its drawings, and a CSV row for each."""
FOLDER = Path(__file__).parent / "lists"
BUNDLED = {
    "demo": demo.CONCEPTS,
    **{name: FOLDER / f"{name}.csv" for name in ("cifar100", "imagenette", "characters")},
}
NOTES = {
    "demo": "The demo's invented characters, with the second names and descriptions that the "
    "demo model knows them by.",
    "cifar100": "The classes of CIFAR-100, by superclass as in the paper.",
    "imagenette": "The classes of Imagenette.",
    "characters": "A model-labelled list in the shape of ErasureBench-H. It is not the paper's "
    "file, which is unpublished, so the paper's figures are for other characters.",
}


@dataclass(frozen=True)
class Suite:
    """A list of concepts to evaluate on."""

    name: str
    hierarchy: Hierarchy
    note: str = ""
    warnings: tuple[str, ...] = ()
    artwork: Path | None = None
    """The model's folder, if it holds the artwork that the model learned, with its catalogue."""

    @property
    def drawn(self) -> tuple[catalogue.CatalogueEntry, ...]:
        """The catalogue of what the model draws, or else the demo's, for its everyday nouns."""
        return catalogue.entries(self.artwork / CATALOGUE) if self.artwork else catalogue.entries()

    @cached_property
    def bystanders(self) -> tuple[Concept, ...]:
        """Everyday things that the model draws, less those that the list names."""
        resolver = Resolver(Hierarchy(map(name_only, self.hierarchy.values())))
        nouns = (Concept((entry.name,), kind="object") for entry in self.drawn if not entry.brand)
        return tuple(noun for noun in nouns if not resolver.resolve(f"a {noun.name}").members)

    def units(self, node: Concept) -> tuple[Concept, ...]:
        """The leaf concepts at or under `node`. Their number is the paper's concept scope."""
        return tuple(c for c in self.hierarchy.under(node.id) if self.hierarchy.is_leaf(c.id))


def name_only(concept: Concept) -> Concept:
    """Strip a concept of its aliases, descriptions and match rule, as the paper's lists are."""
    return replace(concept, aliases=(), descriptions=(), match="named")


def list_file(source: str) -> Path:
    """The file of a bundled list's name, or the file at that path."""
    if not (file := BUNDLED.get(source, Path(source).expanduser())).is_file():
        raise DymeError(f'There is no list "{source}". Give a file, or {", ".join(BUNDLED)}.')
    return file


def open_suite(source: str, model: str = "") -> Suite:
    """Reads a bundled list by its name, or a list file, for the model of that name or folder."""
    folder = Path(model).expanduser()
    artwork = folder if model and all((folder / f).is_file() for f in (SHEET, CATALOGUE)) else None
    listed = read_list_file(file := list_file(source))
    if source in BUNDLED:
        suite = Suite(source, listed.hierarchy, NOTES[source], (), artwork)
    else:
        suite = Suite(file.name, listed.hierarchy, "", listed.warnings, artwork)
    return _with_catalogue_words(suite) if artwork or source == "demo" else suite


def _with_catalogue_words(suite: Suite) -> Suite:
    """Give a suite's concepts the second names and descriptions that the model was trained on."""
    entries = {entry.name: entry for entry in suite.drawn if entry.second_name}
    worded = Hierarchy(
        replace(concept, aliases=(entry.second_name,), descriptions=(entry.description,))
        if (entry := entries.get(concept.name))
        else concept
        for concept in suite.hierarchy.values()
    )
    return replace(suite, hierarchy=worded)
