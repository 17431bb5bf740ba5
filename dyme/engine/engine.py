"""Continuous batching: requests are planned, then join and leave the batch between steps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from dyme.engine.cache import AdapterCache
from dyme.engine.compiled import Compiled
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.model_runner import ModelRunner, area
from dyme.engine.reader import reader
from dyme.engine.sequence import LoadedPlan, Sequence, Shape
from dyme.engine.settings import EngineSettings
from dyme.erasure.plan import Plan
from dyme.erasure.planning import make_plan
from dyme.erasure.selection import Erasure
from dyme.errors import BadRequest
from dyme.inputs import InputPicture
from dyme.models.editing import EncodedInput
from dyme.models.family import ModelFamily
from dyme.models.reading import pieces, read_prompts
from dyme.models.style_folder import style_file
from dyme.models.styles import Style
from dyme.request import Request, StyleLora
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.store import Store

GPU_POSITIONS, CPU_POSITIONS = 32 * 64 * 64, 4 * 64 * 64
"""Latent positions in one forward pass: 32 rows of SD 1.4 on a GPU, and 4 on a CPU."""
MOST_ROWS = 96


class Engine:
    """Any thread may call `plan` and `load`. One thread calls the rest."""

    def __init__(
        self,
        model: ModelFamily,
        store: Store,
        settings: EngineSettings | None = None,
        loras: Path | None = None,
    ) -> None:
        """`loras` is the folder of style LoRAs that requests may name."""
        self._loras = loras
        self.model, self.settings = model, settings or EngineSettings()
        self.adapters = AdapterCache(model, store, self.settings.cache_bytes)
        self.running: list[Sequence] = []
        self.last_batch = 0
        """The rows that the latest step ran."""
        native = model.facts.width * model.facts.height // model.decode.scale**2
        positions = GPU_POSITIONS if model.device.type == "cuda" else CPU_POSITIONS
        self.max_rows = self.settings.max_rows or max(1, min(MOST_ROWS, positions // native))
        """In one forward pass, at the model's native size."""
        self._runner = ModelRunner(model, self.max_rows * native)

    def compile(self, backend: Any = "inductor") -> None:
        """Spend minutes now for faster steps at the native size. Meant for a GPU."""
        self._runner.predictor = Compiled(self.model, self.max_rows, backend)

    @torch.no_grad()
    def plan(
        self, request: Request, erasure: Erasure, picture: InputPicture | None = None
    ) -> LoadedPlan:
        """Decide how to draw `request`. `picture` is its input, at the size that is drawn.

        Raises BadRequest, ConceptBlocked, AdapterRefused or StoreError.
        """
        self.model.facts.check(request)
        text, held = self.model.text, cache(self.adapters.__getitem__)
        names = [target.name for target in erasure.targets]
        loras = (replace(lora, sha256=self._style(lora).sha256) for lora in request.loras)
        request = replace(request, loras=tuple(loras))
        # Those in the cache first, or a subset that is wider than it would push out its own.
        for target in sorted(erasure.targets, key=lambda each: each.digest not in self.adapters):
            try:
                held(target.digest)
            except AdapterRefused:
                if not target.candidate:  # a doubtful match blocks nothing
                    raise

        def texts(prompt: str) -> list[str]:
            return [x.text for x in pieces(text, prompt, names)] if request.weighted else [prompt]

        facts = self.model.facts
        plan = make_plan(request, erasure, facts, self.settings, reader(text, held, texts))
        return self.load(plan, held, picture)

    def load(
        self,
        plan: Plan,
        held: Callable[[str], LoadedAdapter] | None = None,
        picture: InputPicture | None = None,
    ) -> LoadedPlan:
        """Fetch what `plan` needs, such as one that a receipt has kept."""
        request, digests = plan.request, [adapter.digest for adapter in plan.adapters]
        adapters = {digest: held(digest) if held else self.adapters[digest] for digest in digests}
        assert request.scheduler and request.steps, "a plan leaves no field open"
        assert bool(request.edit) == bool(picture), "an edit comes with its picture"
        model, edit = self.model, request.edit
        styles = tuple((self._style(lora), lora.scale) for lora in request.loras)
        prompts = [*dict.fromkeys(plan.prompt_of(row) for turn in plan.turns for row in turn)]
        names = [*(each.name for each in adapters.values()), *(x.words for x in plan.replaced)]
        texts = read_prompts(model.text.under(styles), prompts, names, weighted=request.weighted)
        return LoadedPlan(
            plan,
            adapters,
            model.schedulers.get(request.scheduler, request.steps, model.facts.size_of(request)),
            dict(zip(prompts, texts, strict=True)),
            styles,
            EncodedInput.of(model, edit, picture) if edit and picture else None,
        )

    def _style(self, lora: StyleLora) -> Style:
        style = self.adapters.style(lora.name, style_file(self._loras, lora.name))
        if lora.sha256 not in ("", style.sha256):
            raise BadRequest("loras", f'names "{lora.name}", whose file has changed. Try again.')
        return style

    @property
    def has_room(self) -> bool:
        """Whether another request would share a forward pass, and not only slow the others."""
        return sum(len(each.rows) * area(each) for each in self.running) < self._runner.limit.now

    @torch.no_grad()
    def submit(self, loaded: LoadedPlan) -> Sequence:
        """Add an image to the batch, from the next step on."""
        self.running.append(sequence := Sequence(loaded, self.adapters))
        return sequence

    def cancel(self, sequence: Sequence) -> None:
        self.running = [other for other in self.running if other is not sequence]
        self._runner.keep_only(self._by_size())

    @torch.no_grad()
    def step(self) -> list[Sequence]:
        """Advance every running image by one step, and return those that have ended.

        A pass that fails ends the images of its size with that error, and leaves the others.
        """
        self.last_batch = sum(len(sequence.rows) for sequence in self.running)
        for alike in self._by_size().values():
            try:
                for sequence, predictions in zip(alike, self._runner.predict(alike), strict=True):
                    sequence.advance(predictions)
            except Exception as error:
                for sequence in alike:
                    sequence.error = error
        ended = [sequence for sequence in self.running if sequence.done]
        self.running = [sequence for sequence in self.running if not sequence.done]
        self._runner.keep_only(self._by_size())
        return ended

    def run_all(self, work: Iterable[tuple[Request, Erasure]]) -> Iterator[Sequence]:
        """Plan and draw each, in the order asked for, with the batch kept full meanwhile."""
        return self.run_plans(self.plan(request, erasure) for request, erasure in work)

    def run_plans(self, plans: Iterable[LoadedPlan]) -> Iterator[Sequence]:
        """Finished sequences, in order. If one fails or the caller stops, none is left running."""
        waiting: list[Sequence] = []

        def finished() -> Iterator[Sequence]:
            while waiting and waiting[0].done:
                if error := waiting[0].error:
                    raise error
                yield waiting.pop(0)

        try:
            for loaded in plans:
                waiting.append(self.submit(loaded))
                while not self.has_room:
                    self.step()
                yield from finished()
            while waiting:
                self.step()
                yield from finished()
        finally:
            for sequence in waiting:
                self.cancel(sequence)

    def _by_size(self) -> dict[Shape, list[Sequence]]:
        by_size = defaultdict(list)
        for sequence in self.running:
            by_size[sequence.shape].append(sequence)
        return by_size
