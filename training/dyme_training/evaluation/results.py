"""An evaluation's results, and the DyME paper's published figures to compare them with."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from dyme_training.evaluation.metrics import Estimate, harmonic

FORMAT = 1
BARE = "none"
"""The name of the method that erases nothing."""


class Sample(NamedTuple):
    """One picture for the report."""

    probe: str
    prompt: str
    counted: bool
    """Whether the picture counted: the erased concept leaked, or the preserved one was kept."""
    thumbnail: bytes


@dataclass(frozen=True)
class CellResult:
    """The figures of one method in one cell."""

    suite: str
    protocol: str
    cell: str
    method: str
    leak: Estimate
    """The share of images that show the erased concept or were refused: the paper's Acc_EE."""
    refused: Estimate
    """The share of the leak test's prompts that gave no image. They also count in `leak`."""
    utility: Estimate
    """The share of images of unerased concepts that show them: the paper's Acc_UP."""
    harmonic: Estimate
    bystanders: Estimate | None
    fid: Estimate | None
    samples: tuple[Sample, ...] = field(default=(), compare=False)


class Published(NamedTuple):
    """The paper's figures for one method in one cell, on Stable Diffusion v1.4."""

    table: int
    leak: float
    utility: float
    harmonic: float | None
    fid: float | None


@cache
def published() -> dict[tuple[str, str, str], dict[str, Published]]:
    """Reads the paper's figures, by list, protocol and cell, and then by method.

    Table 6 is averaged over its five classes.
    """
    found: dict[tuple[str, str, str], dict[str, Published]] = {}
    with Path(__file__).with_name("published.csv").open(encoding="utf-8", newline="") as file:
        for table, suite, protocol, cell, method, leak, utility, *rest in [*csv.reader(file)][1:]:
            optional = (float(figure) if figure else None for figure in rest)
            figures = Published(int(table), float(leak), float(utility), *optional)
            found.setdefault((suite, protocol, cell), {})[method] = figures
    return found


@dataclass(frozen=True)
class Table:
    """The results of every method in one protocol, on one list."""

    suite: str
    protocol: str
    cells: Mapping[str, Mapping[str, CellResult]]
    """The results by the cell's name, and then by the method's."""

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for rows in self.cells.values() for method in rows))

    def mean(self, method: str) -> float | None:
        """A method's mean harmonic accuracy over the cells, if it was scored in all of them."""
        found = [rows[method].harmonic.value for rows in self.cells.values() if method in rows]
        return fmean(found) if len(found) == len(self.cells) else None

    def ceiling(self, cell: str) -> float | None:
        """A cell's best possible harmonic accuracy: no leak, at the unerased model's utility."""
        bare = self.cells[cell].get(BARE)
        return harmonic(0, bare.utility.value) if bare else None

    def mean_ceiling(self) -> float | None:
        if BARE not in self.methods:
            return None
        return fmean(self.ceiling(cell) or 0 for cell in self.cells)

    def paper(self, cell: str) -> Mapping[str, Published]:
        return published().get((self.suite, self.protocol, cell), {})


@dataclass(frozen=True)
class Results:
    """The figures of a whole study."""

    setup: Mapping[str, Any]
    """The model, lists, sample sizes and settings with which the figures were measured."""
    titles: Mapping[str, str]
    rows: Sequence[CellResult]

    def tables(self) -> list[Table]:
        found: dict[tuple[str, str], dict[str, dict[str, CellResult]]] = {}
        for row in self.rows:
            cells = found.setdefault((row.suite, row.protocol), {})
            cells.setdefault(row.cell, {})[row.method] = row
        return [Table(*key, cells) for key, cells in found.items()]

    def to_json(self) -> str:
        record = {"format": FORMAT, **self.setup, "methods": self.titles}
        record["rows"] = [*map(_record, self.rows)]
        return json.dumps(record, indent=1, default=Estimate.record) + "\n"


def _record(row: CellResult) -> dict[str, Any]:
    record = {name: value for name, value in vars(row).items() if name != "samples"}
    paper = published().get((row.suite, row.protocol, row.cell), {}).get(row.method)
    return record | {"paper": paper._asdict() if paper else None}
