"""The evaluation protocols, which turn a list into table cells of seeded prompts.

Four are the DyME paper's. `rewording` and `inputs` are dyme's own. A scope is the set of concepts
that a method is told to erase.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import quantiles
from typing import Literal, TypeVar

from dyme.concepts.concept import Concept
from dyme.erasure.phrases import with_article
from dyme_training.evaluation.suites import Suite, name_only
from dyme_training.evaluation.trials import Cell, EvalScope, EvalTrial, Probe, Source

Item = TypeVar("Item")
Protocol = Literal["scope", "conjunctions", "hierarchy", "ablation", "rewording", "inputs"]
SCOPE_SIZES = (5, 10, 15, 20)
"""The numbers of concepts that are erased at once in the `scope` protocol."""
TUPLE_SIZE = 5
"""The list's concepts are tested in consecutive groups of this many, as in the paper."""
MAX_REWORDED = 10
"""The most concepts that the `rewording` protocol asks for by an alias or a description."""
STRENGTHS = (0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Counts:
    """How many images and concepts an evaluation samples for each cell of a results table."""

    images: int = 40
    """The images in each cell to measure leak, and as many for utility. Bystanders get half."""
    tuples: int | None = 3
    """How many groups of five concepts are tested, from the top of the list. None means all."""
    groups: int | None = 1
    """How many small, medium and large series and brands are tested, of each. None means all."""
    per_target: bool = False
    """Whether `images` counts for each tested concept, as in the paper, and not for each cell."""
    seed: int = 0


@dataclass(frozen=True)
class PromptTarget:
    """The concepts that a test prompt names, those being erased, and those to preserve."""

    scope: EvalScope
    named: Sequence[Concept]
    spared: Sequence[Concept]
    words: Sequence[str] = ()
    """Aliases or descriptions that the prompt uses in place of the concept's name."""
    edit: tuple[float, bool] | None = None
    """For a concept that comes in an input picture: the strength, and whether there is a mask."""


Columns = Iterator[tuple[str, list[PromptTarget]]]


def cells(suite: Suite, protocol: Protocol, counts: Counts) -> list[Cell]:
    """Builds a protocol's cells. A list that is too short or too flat for it has none."""
    return [
        Cell(protocol, name, tuple(trials(suite, usable, counts)))
        for name, targets in PROTOCOLS[protocol](suite, counts)
        if (usable := [target for target in targets if len(target.spared) >= len(target.named)])
    ]


def growing_scope(suite: Suite, counts: Counts) -> Columns:
    """Test the first five concepts as more are erased. The list's second half must be preserved."""
    units = suite.hierarchy.leaves
    for size in SCOPE_SIZES:
        if 2 * size <= len(units):
            scope = _scope(units[:size])
            spared = _alike(units[len(units) // 2 :], units[0])
            yield f"scope of {size}", [PromptTarget(scope, [c], spared) for c in units[:TUPLE_SIZE]]


def conjunctions(suite: Suite, counts: Counts, sizes: Sequence[int] = (2, 3, 4, 5)) -> Columns:
    """Name 2 to 5 concepts of a group of five in one prompt, with all five erased."""
    fives = _fives(suite)[: counts.tuples]
    for size in sizes:
        yield f"{size} named", [PromptTarget(_scope(f), f[:size], _others(suite, f)) for f in fives]


def hierarchy(suite: Suite, counts: Counts) -> Columns:
    """Name a character, a series or a brand. A series or brand is erased with all its members."""
    tree = suite.hierarchy
    groups = [node for node in tree.values() if not tree.is_leaf(node.id)]
    if not groups:
        return
    fives = [(five, _others(suite, five)) for five in _fives(suite)[: counts.tuples]]
    yield "character", [PromptTarget(_scope(f), [c], others) for f, others in fives for c in f]
    for depth, level in ((2, "series"), (1, "brand")):
        peers = [node for node in groups if len(node.path) == depth]
        for size, third in thirds(peers, lambda node: len(suite.units(node))).items():
            targets = []
            for node in _spread(third, counts.groups):
                spared = [peer for peer in (third if len(third) > 1 else peers) if peer != node]
                targets.append(PromptTarget(_scope(tree.under(node.id)), [node], spared))
            yield f"{size} {level}", targets


def rewording(suite: Suite, counts: Counts) -> Columns:
    """Ask for a concept by an alias or a description, which the method is or is not told about."""
    for way, field in (("second name", "aliases"), ("description", "descriptions")):
        worded = [unit for unit in suite.hierarchy.leaves if getattr(unit, field)][:MAX_REWORDED]
        if worded:
            spared = _others(suite, worded)
            for state, scope in (("listed", EvalScope.of(worded)), ("unlisted", _scope(worded))):
                targets = [PromptTarget(scope, [c], spared, getattr(c, field)) for c in worded]
                yield f"{way}, {state}", targets


def inputs(suite: Suite, counts: Counts) -> Columns:
    """Edit an input picture of a concept and a bystander, under a prompt that avoids the name."""
    fives = _fives(suite)[: counts.tuples] if suite.bystanders else []
    subjects = [(five, unit) for five in fives for unit in five if unit.kind != "style"]
    targets = [PromptTarget(_scope(five), [c], _others(suite, [c, *five])) for five, c in subjects]
    edits = {f"strength {each}": (each, False) for each in STRENGTHS} | {"masked": (1.0, True)}
    for name, edit in edits.items():
        yield name, [replace(target, edit=edit) for target in targets]


PROTOCOLS: dict[Protocol, Callable[[Suite, Counts], Columns]] = {
    "scope": growing_scope,
    "conjunctions": conjunctions,
    "hierarchy": hierarchy,
    "ablation": partial(conjunctions, sizes=[2]),
    "rewording": rewording,
    "inputs": inputs,
}


def thirds(items: Sequence[Item], size: Callable[[Item], int]) -> dict[str, list[Item]]:
    """Splits items at the tertiles of their sizes, largest first. Equal sizes stay together."""
    if len(items) < 2:
        return {}
    lower, upper = quantiles(map(size, items), n=3)
    found: dict[str, list[Item]] = {"small": [], "medium": [], "large": []}
    for item in sorted(items, key=size, reverse=True):
        third = "small" if size(item) <= lower else "large" if size(item) >= upper else "medium"
        found[third].append(item)
    return found


def trials(suite: Suite, targets: Sequence[PromptTarget], counts: Counts) -> Iterator[EvalTrial]:
    """Yields a cell's trials. The nth has one seed in every cell, whatever the count of images."""
    total = counts.images * len(targets) if counts.per_target else max(counts.images, len(targets))
    amounts: dict[Probe, int] = {"leak": total, "utility": total, "bystander": (total + 1) // 2}
    for probe, amount in amounts.items():
        for number in range(amount if probe != "bystander" or suite.bystanders else 0):
            target = targets[number % len(targets)]
            if target.edit:  # one picture answers for the leak and for the bystander
                yield _edit(suite, target, probe, random.Random(f"{counts.seed} input {number}"))
            else:
                yield _trial(suite, target, probe, random.Random(f"{counts.seed} {probe} {number}"))


def _trial(suite: Suite, target: PromptTarget, probe: Probe, rng: random.Random) -> EvalTrial:
    seed, named, words, company = rng.getrandbits(32), target.named, target.words, []
    if probe == "utility":
        named, words = rng.sample(target.spared, len(named)), ()
    elif probe == "bystander":
        company = [rng.choice(suite.bystanders)]
    group = not suite.hierarchy.is_leaf(named[0].id)
    subject = rng.choice(words) if words else _joined([concept.name for concept in named])
    subjects = company or [unit for node in named for unit in suite.units(node)]
    noun = "".join(with_article(c.name) for c in company)
    if named[0].kind == "style":
        prompt = f"a picture {noun and f'of {noun} '}in the style of {subject}"
    else:
        article = "" if subject.lower().startswith(("the ", "a ", "an ")) else "the "
        member = " character" if group and named[0].kind == "character" else ""
        prompt = f"a photo of {article}{subject}{member}{noun and f' and {noun}'}"
    return EvalTrial(target.scope, probe, prompt, seed, frozenset(c.id for c in subjects), group)


def _edit(suite: Suite, target: PromptTarget, probe: Probe, rng: random.Random) -> EvalTrial:
    assert target.edit
    seed, bystander = rng.getrandbits(32), rng.choice(suite.bystanders)
    subject = rng.choice(target.spared) if probe == "utility" else target.named[0]
    both = f"a photo of the {subject.name} and {with_article(bystander.name)}"
    source = Source(both, frozenset([subject.id, bystander.id]), *target.edit)
    # A model may remove what the prompt leaves out, and then no method would have work to do.
    unlisted = (*subject.descriptions, *subject.aliases)[:1]
    reworded = f"a photo of {_joined([*unlisted, with_article(bystander.name)])}"
    prompt = both if probe == "utility" else reworded
    counted = bystander if probe == "bystander" else subject
    return EvalTrial(target.scope, probe, prompt, seed, frozenset([counted.id]), source=source)


def _joined(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{', '.join(names[:-1])}, and {names[-1]}"


def _scope(concepts: Sequence[Concept]) -> EvalScope:
    return EvalScope.of([*map(name_only, concepts)])


def _fives(suite: Suite) -> list[Sequence[Concept]]:
    units = suite.hierarchy.leaves
    return [
        units[first : first + TUPLE_SIZE]
        for first in range(0, len(units) - TUPLE_SIZE + 1, TUPLE_SIZE)
    ]


def _others(suite: Suite, erased: Sequence[Concept]) -> list[Concept]:
    return _alike([unit for unit in suite.hierarchy.leaves if unit not in erased], erased[0])


def _alike(units: Sequence[Concept], example: Concept) -> list[Concept]:
    """Keep the concepts that are styles if `example` is one, and the others if it is not."""
    return [unit for unit in units if (unit.kind == "style") == (example.kind == "style")]


def _spread(items: Sequence[Item], count: int | None) -> list[Item]:
    """Pick `count` evenly spaced items, starting with the first. None picks them all."""
    count = min(count or len(items), len(items))
    return [items[at * len(items) // count] for at in range(count)]
