"""Runs an evaluation of erasure methods on one model, and writes its results to a folder."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dyme.concepts.semantic.embedder import Embedder
from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.marking.stamp import dyme_version
from dyme.models.family import ModelFamily
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.context import BaselineContext
from dyme_training.evaluation.cache import ResultCache
from dyme_training.evaluation.fidelity import Fidelity
from dyme_training.evaluation.methods import ScopeResolver
from dyme_training.evaluation.registry import MethodRegistry
from dyme_training.evaluation.report import html
from dyme_training.evaluation.results import CellResult, Results
from dyme_training.evaluation.runner import EvalRunner
from dyme_training.evaluation.scoring import score_method
from dyme_training.evaluation.study import UNET_ONLY, Study
from dyme_training.settings import TrainingProgress


@dataclass
class EvalProgress:
    """Reports the current method, its activity, and how many of all the trials are done."""

    report: Callable[[TrainingProgress], None]
    total: int
    method: str = ""
    before: int = 0
    trials: int = 0
    share: float = 0

    def begin(self, method: str, trials: int) -> None:
        self.method, self.before, self.trials = method, self.before + self.trials, trials
        self.drawn(0)

    def drawn(self, share: float) -> None:
        self.share = share
        self.doing("drawing")

    def doing(self, doing: str) -> None:
        done = self.before + self.share * self.trials
        self.report(TrainingProgress(f"{self.method}: {doing}", done, self.total))


def evaluate(
    study: Study,
    model: ModelFamily,
    judge: Detector | None,
    out: Path,
    trained: Store | None = None,
    embedder: Embedder | None = None,
    report: Callable[[TrainingProgress], None] = lambda progress: None,
) -> Results:
    """Run a study, and write results.json and report.html. Work already in `out` is reused."""
    if not model.cross_attention and (unfit := [m for m in study.methods if m in UNET_ONLY]):
        raise DymeError(
            f"{model.facts.name} has no U-Net for {', '.join(unfit)} to train. "
            "Choose other --methods, such as uce, or bring an erased model as a --checkpoint."
        )
    _claim(out)
    plans = [(suite, study.plan(suite)) for suite in study.suites]
    total = sum(len(c.trials) for _, plan in plans for cells in plan.values() for c in cells)
    progress = EvalProgress(report, total)
    context = BaselineContext(model, Store(out / "store"), study.counts.seed, progress.doing)
    reference = study.reference
    fidelity = Fidelity(reference, study.features, judge, model.device) if reference else None
    rows: list[CellResult] = []
    titles = {}
    with closing(ResultCache(out)) as cache:
        for suite, plan in plans:
            bare = Engine(model, context.store)
            runner = EvalRunner(bare, suite, study.scorer, judge, fidelity, cache)
            registry = MethodRegistry(
                context, study, suite, ScopeResolver(embedder), trained, judge
            )
            for name, cells in plan.items():
                progress.begin(name, sum(len(cell.trials) for cell in cells))
                method = registry.method(name, [scope for cell in cells for scope in cell.scopes])
                titles[name] = method.title
                rows += score_method(runner, method, cells, progress.drawn)
    results = Results(_setup(study, model, judge, fidelity, trained, embedder), titles, rows)
    (out / "results.json").write_text(results.to_json(), encoding="utf-8")
    (out / "report.html").write_text(html(results), encoding="utf-8")
    return results


def _claim(out: Path) -> None:
    """Mark the folder as this version's. Another's pictures and weights must not be reused."""
    out.mkdir(parents=True, exist_ok=True)
    if not (file := out / "version").exists():
        file.write_text(dyme_version())
    if (made_by := file.read_text().strip()) != dyme_version():
        raise DymeError(f"{out} holds a run of dyme {made_by}. Delete it, or give another --out.")


def _setup(
    study: Study,
    model: ModelFamily,
    judge: Detector | None,
    fidelity: Fidelity | None,
    trained: Store | None,
    embedder: Embedder | None,
) -> dict[str, Any]:
    facts = model.facts
    offered = trained.offer_history(facts.fingerprint) if trained else []
    return {
        "model": facts.name,
        "fingerprint": facts.fingerprint,
        "dtype": str(model.dtype).removeprefix("torch."),
        "steps": facts.steps,
        "guidance_scale": facts.guidance_scale,
        "lists": [{"name": suite.name, "note": suite.note} for suite in study.suites],
        "counts": asdict(study.counts),
        "scorer": study.scorer,
        "judge": judge and judge.name,
        "false_alarms": judge and judge.false_alarms,
        "embedder": embedder and embedder.source,
        "fid": fidelity and {"features": fidelity.name, "references": fidelity.references},
        "release": offered[-1] if offered else None,
        "dyme": asdict(study.served),
        "tuning": study.tuning.model_dump(by_alias=True, exclude_none=True),
        "checkpoints": study.checkpoints,
    }
