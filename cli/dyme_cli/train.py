from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dyme.engine.settings import EngineSettings
from dyme_cli import options
from dyme_cli.options import option
from dyme_training.settings import Progress, TrainSettings

DEFAULT = TrainSettings()


def train(
    concepts: options.RequiredConceptsOption,
    model: options.ModelOption = "demo",
    store: options.StoreOption = None,
    recipe: options.RecipeOption = DEFAULT.recipe,
    judge: options.JudgeOption = None,
    data: options.DataOption = options.DATA,
    composition: options.CompositionOption = DEFAULT.composition,
    relevance: options.RelevanceOption = DEFAULT.engine.relevance,
    dtype: options.DtypeOption = "auto",
    retry: Annotated[bool, option("retry", "Try again those that failed verification.")] = False,
    rank: Annotated[int, option("rank", "Of each LoRA.", min=1)] = DEFAULT.rank,
    projections: Annotated[
        str, option("projections", "v, and any of q, k, o.")
    ] = DEFAULT.projections,
    updates: Annotated[int, option("updates", "For each group.", min=1)] = DEFAULT.steps,
    batch: Annotated[int | None, option("batch", "Prompts in an update.", min=1)] = None,
    rate: Annotated[float, option("rate", "Relative to the weights.", min=0)] = DEFAULT.rate,
    aware: Annotated[float, option("aware", "λ1, input-aware.", min=0)] = DEFAULT.aware,
    agnostic: Annotated[float, option("agnostic", "λ2, input-agnostic.", min=0)] = DEFAULT.agnostic,
    pbo: Annotated[bool, option("pbo", "The paper's PBO variant of λ2's loss.")] = False,
    seed: Annotated[int, option("seed", "Of the training prompts.")] = DEFAULT.seed,
    verify_images: Annotated[
        int | None, option("verify-images", "For each adapter.", min=1, show_default="8 or 24")
    ] = None,
    removes: Annotated[
        float, option("removes", "The share of detections to remove.", min=0, max=1)
    ] = DEFAULT.removes,
) -> None:
    """Train and verify an adapter for each listed concept that lacks one."""
    from dyme_adapters.store import Store

    settings = TrainSettings(
        recipe,
        composition,
        EngineSettings(relevance=relevance),
        rank=rank,
        projections=projections,
        steps=updates,
        batch=batch,
        rate=rate,
        aware=aware,
        agnostic=agnostic,
        pbo=pbo,
        seed=seed,
        images=verify_images,
        removes=removes,
    )
    hierarchy, adapters = options.read_concepts(concepts), Store(store or data / "store")

    from dyme_training.offline import train_offline

    with _progress_bar() as report:
        outcome = train_offline(
            model, dtype, judge, hierarchy, adapters, settings, data / "checkpoints", retry, report
        )
    if outcome is None:
        return
    counts = Counter(
        "failed" if concept in outcome.unfit else entry.verification.status
        for concept, entry in outcome.attempts.items()
    )
    verdicts = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    typer.echo(f"Adapters: {verdicts}." if counts else "Nothing to train.")
    for concept, entry in outcome.failed.items():
        state = "stays blocked" if concept in outcome.blocked else "keeps its earlier adapter"
        sample = f"{adapters.bucket.location}/samples/{entry.verification.sample}.png"
        typer.echo(f'"{entry.name}" {state}. {entry.verification.reason} See {sample}', err=True)
    for entry in outcome.unfit.values():
        passed = " and ".join(entry.verification.compositions)
        typer.echo(
            f'"{entry.name}" stays blocked under {composition}. It passed only under {passed}.',
            err=True,
        )
    if outcome.blocked:
        raise typer.Exit(1)


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description:10}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    errors = console.Console(stderr=True)
    bar = progress.Progress(*columns, console=errors, speed_estimate_period=3600, transient=True)
    with bar:
        task = bar.add_task("loading", total=None)

        def report(now: Progress) -> None:
            bar.update(task, description=now.stage, completed=now.done, total=now.total)
            if now.stage == "publishing" and not errors.is_terminal:  # a log gets a line a group
                errors.print(bar.get_renderable())

        yield report
