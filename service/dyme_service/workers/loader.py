"""Loads a worker's model and judge beside a server that is already listening, and reports on it."""

import asyncio
import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import structlog

from dyme.request import ModelFacts
from dyme_adapters.store import Store
from dyme_service.settings import Settings

if TYPE_CHECKING:
    from dyme.detection.detector import Detector
    from dyme.models.family import ModelFamily

    Loaded = tuple[ModelFamily | None, Detector | None]

THREAD = "model-loader"
LOG_SECONDS = 10
log = structlog.get_logger(__name__)


class ModelLoader:
    """Loads on a thread that nothing waits for at exit, since a first start can take hours."""

    def __init__(
        self, settings: Settings, store: Store, references: Callable[[str], bytes]
    ) -> None:
        """`references` gives the file of a reference picture by its digest."""
        self._settings, self._store = settings, store
        self._given: dict[str, Any] = {
            "false_alarms": settings.false_alarms,
            "references": references,
        }
        self._began = self._logged = 0.0
        self.stage = f"The {'model' if settings.runs_model else 'judge'} is loading."
        """The current stage of loading, as a sentence. /readyz shows it to anyone."""

    async def load(self) -> "Loaded":
        result: Future[Loaded] = Future()

        def run() -> None:
            try:
                loaded = self._load() if self._settings.runs_model else self._load_judge()
                gc.freeze()  # Or each full collection would stop every thread to walk all of torch.
                result.set_result(loaded)
            except Exception as error:
                result.set_exception(error)

        result.set_running_or_notify_cancel()
        threading.Thread(target=run, name=THREAD, daemon=True).start()
        return await asyncio.wrap_future(result)

    def _load(self) -> "Loaded":
        settings = self._settings
        log.info("loading the model", model=settings.model)

        from dyme.bank import open_judge
        from dyme.models.loading import load_model

        model = load_model(settings.model, settings.loading)
        model.facts = facts = within_limits(model.facts, settings)
        dtype = str(model.dtype).removeprefix("torch.")
        defaults = {name: getattr(facts, name) for name in ("steps", "guidance_scale", "scheduler")}
        log.info("model loaded", device=str(model.device), dtype=dtype, **defaults)
        self.stage = f"The model is on {model.device}, in {dtype}. The judge is loading."
        return model, open_judge(
            settings.judge, model, self._store, self._report_bank, **self._given
        )

    def _load_judge(self) -> "Loaded":
        from dyme.detection.background import NoBackground
        from dyme.detection.detector import open_detector
        from dyme.models.device import choose_device

        if self._settings.judge == "none":
            return None, None
        device = choose_device(self._settings.device, cpu_will_do=True)
        judge = open_detector(self._settings.judge, self._store, device, **self._given)
        if not judge.backgrounds:
            raise NoBackground(judge.name)
        return None, judge

    def _report_bank(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._began = self._began or now
        self.stage = f"The judge's bank is being drawn, only this once: {done} of {total} pictures."
        if done:
            left = timedelta(seconds=round((now - self._began) / done * (total - done)))
            self.stage += f" About {left} is left."
        if done in (0, total) or now - self._logged >= LOG_SECONDS:
            self._logged = now
            log.info("drawing the bank", done=done, total=total, status=self.stage)


def within_limits(facts: ModelFacts, limits: Settings) -> ModelFacts:
    """The model's defaults, lowered so that no request passes a limit by leaving a field out."""
    steps = min(facts.steps, limits.max_steps)
    guidance = min(facts.guidance_scale, limits.max_guidance)
    if (steps, guidance) != (facts.steps, facts.guidance_scale):
        was = {"steps": facts.steps, "guidance_scale": facts.guidance_scale}
        log.warning("the model's defaults were lowered to --max-steps and --max-guidance", **was)
    longest_edit = min(facts.longest_edit, limits.max_steps)
    return replace(facts, steps=steps, guidance_scale=guidance, longest_edit=longest_edit)


def still_loading() -> bool:
    """Whether the loader's thread is still running, as it is after a stop during a load."""
    return any(thread.name == THREAD for thread in threading.enumerate())
