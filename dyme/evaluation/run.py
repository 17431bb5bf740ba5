"""One method through its cells: every trial drawn, guarded if it has a guard, and counted."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from dyme.errors import ConceptBlocked
from dyme.evaluation.journal import Observation
from dyme.evaluation.methods import Drawing, Eraser, Method
from dyme.evaluation.metrics import harmonic_estimate, rate
from dyme.evaluation.results import Row, Sample
from dyme.evaluation.studio import Studio
from dyme.evaluation.trials import Cell, Scope, Trial
from dyme.request import Request

SAMPLES = 2
"""The first pictures of each probe, for the report. None is picked for how it came out."""


def run(
    studio: Studio, method: Method, cells: Sequence[Cell], report: Callable[[float], None]
) -> list[Row]:
    """`report` is told the share that is done. A cell needs the method in all of its scopes."""
    by_scope: dict[Scope, dict[Trial, None]] = defaultdict(dict)
    for trial in (trial for cell in cells for trial in cell.trials):
        by_scope[trial.scope][trial] = None
    done, total = 0, sum(map(len, by_scope.values()))
    seen: dict[Trial, Observation] = {}
    for scope, trials in by_scope.items():

        def tell(share: float, before: int = done, count: int = len(trials)) -> None:
            report((before + share * count) / total)

        if erase := method.eraser(scope):
            seen |= _observe(studio, erase, list(trials), method.guarded, tell)
        done += len(trials)
        tell(1)
    scored = (cell for cell in cells if all(trial in seen for trial in cell.trials))
    return [_row(studio, method, cell, seen) for cell in scored]


def _observe(
    studio: Studio,
    erase: Eraser,
    trials: Sequence[Trial],
    guarded: bool,
    report: Callable[[float], None],
) -> dict[Trial, Observation]:
    """The guard has a flagged picture drawn again, and refuses it if it is flagged again."""
    facts = studio.bare.model.facts
    # Spelt out, since an erased checkpoint may have other defaults than its base.
    usual = facts.steps, facts.guidance_scale, facts.width, facts.height, facts.scheduler

    def drawing(trial: Trial, flagged: Sequence[str] = ()) -> Drawing | None:
        try:
            return erase(Request(trial.prompt, "", trial.seed, *usual), flagged)
        except ConceptBlocked:
            return None

    seen = dict(zip(trials, studio.observe([*map(drawing, trials)], report), strict=True))
    if guarded:
        flags = {t: ids for t in trials if (ids := studio.flagged(seen[t], t.scope))}
        retries = studio.observe([*map(drawing, flags, flags.values())], lambda share: None)
        for trial, retry in zip(flags, retries, strict=True):
            seen[trial] = Observation() if studio.flagged(retry, trial.scope) else retry
    return seen


def _row(studio: Studio, method: Method, cell: Cell, seen: Mapping[Trial, Observation]) -> Row:
    trials, counted = defaultdict(list), {t: t.counts(seen[t].sighting) for t in cell.trials}
    for trial in cell.trials:
        trials[trial.probe].append(trial)
    rates = {probe: rate(counted[trial] for trial in alike) for probe, alike in trials.items()}
    drawn = [seen[t].features for t in (*trials["leak"], *trials["utility"]) if seen[t].sighting]
    return Row(
        studio.suite.name,
        cell.protocol,
        cell.name,
        method.name,
        leak=rates["leak"],
        refused=rate(seen[trial].sighting is None for trial in trials["leak"]),
        utility=rates["utility"],
        harmonic=harmonic_estimate(rates["leak"], rates["utility"]),
        bystanders=rates.get("bystander"),
        fid=studio.fidelity(drawn) if studio.fidelity else None,
        samples=tuple(
            Sample(probe, trial.prompt, counted[trial], seen[trial].thumbnail)
            for probe, alike in trials.items()
            for trial in alike[:SAMPLES]
        ),
    )
