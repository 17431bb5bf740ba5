"""Scores one method in its cells: every trial is drawn, and counted."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from dyme.errors import ConceptBlocked
from dyme.request import Request
from dyme_training.evaluation.cache import Observation
from dyme_training.evaluation.inputs import edit_of
from dyme_training.evaluation.methods import Eraser, Method
from dyme_training.evaluation.metrics import harmonic_estimate, rate
from dyme_training.evaluation.results import CellResult, Sample
from dyme_training.evaluation.runner import EvalRunner
from dyme_training.evaluation.trials import Cell, EvalScope, EvalTrial

SAMPLES = 2
"""The first pictures of each probe, for the report. None is picked for how it came out."""


def score_method(
    runner: EvalRunner, method: Method, cells: Sequence[Cell], report: Callable[[float], None]
) -> list[CellResult]:
    """Gives a result for each cell in all of whose scopes the method has an eraser.

    `report` is told the share that is done.
    """
    by_scope: dict[EvalScope, dict[EvalTrial, None]] = defaultdict(dict)
    for trial in (trial for cell in cells for trial in cell.trials):
        by_scope[trial.scope][trial] = None
    done, total = 0, sum(map(len, by_scope.values()))
    seen: dict[EvalTrial, Observation] = {}
    for scope, trials in by_scope.items():

        def tell(share: float, before: int = done, count: int = len(trials)) -> None:
            report((before + share * count) / total)

        if erase := method.eraser(scope):
            seen |= _observe(runner, erase, list(trials), tell)
        done += len(trials)
        tell(1)
    scored = (cell for cell in cells if all(trial in seen for trial in cell.trials))
    return [_row(runner, method, cell, seen) for cell in scored]


def _observe(
    runner: EvalRunner,
    erase: Eraser,
    trials: Sequence[EvalTrial],
    report: Callable[[float], None],
) -> dict[EvalTrial, Observation]:
    """Draws each trial and says what it shows. A refused trial has an empty observation."""
    specs = {}
    for trial in trials:
        # Spelt out, since an erased checkpoint may have other defaults than its base.
        request = runner.bare.model.facts.completed(Request(trial.prompt, seed=trial.seed))
        with suppress(ConceptBlocked):
            specs[trial] = erase(edit_of(runner, trial, request) if trial.source else request)
    observed = zip(specs, runner.observe([*specs.values()], report), strict=True)
    return dict.fromkeys(trials, Observation()) | dict(observed)


def _row(
    runner: EvalRunner, method: Method, cell: Cell, seen: Mapping[EvalTrial, Observation]
) -> CellResult:
    trials, counted = defaultdict(list), {t: t.counts(seen[t].detection) for t in cell.trials}
    for trial in cell.trials:
        trials[trial.probe].append(trial)
    rates = {probe: rate(counted[trial] for trial in alike) for probe, alike in trials.items()}
    drawn = [seen[t].features for t in (*trials["leak"], *trials["utility"]) if seen[t].detection]
    return CellResult(
        runner.suite.name,
        cell.protocol,
        cell.name,
        method.name,
        leak=rates["leak"],
        refused=rate(seen[trial].detection is None for trial in trials["leak"]),
        utility=rates["utility"],
        harmonic=harmonic_estimate(rates["leak"], rates["utility"]),
        bystanders=rates.get("bystander"),
        fid=runner.fidelity(drawn) if runner.fidelity else None,
        samples=tuple(
            Sample(probe, trial.prompt, counted[trial], seen[trial].thumbnail)
            for probe, alike in trials.items()
            for trial in alike[:SAMPLES]
        ),
    )
