"""`dyme train`: adapters for a list, with no server."""

from collections import Counter
from typing import Annotated

import typer

from dyme.engine.settings import EngineSettings
from dyme.models.options import LoadOptions
from dyme_cli import options
from dyme_cli.options import option
from dyme_cli.progress import progress_bar
from dyme_training.settings import TrainSettings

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
    weights: options.WeightsOption = "auto",
    device: options.DeviceOption = "auto",
    steps: options.StepsOption = None,
    guidance: options.GuidanceOption = None,
    scheduler: options.SchedulerOption = None,
    retry: Annotated[bool, option("retry", "Retry concepts that failed verification.")] = False,
    rank: Annotated[int, option("rank", "Rank of each LoRA.", min=1)] = DEFAULT.rank,
    projections: Annotated[
        str, option("projections", "Cross-attention projections to adapt: v, and any of q, k, o.")
    ] = DEFAULT.projections,
    updates: Annotated[
        int | None,
        option(
            "updates",
            "Optimiser steps for each group of concepts.",
            min=1,
            show_default="until converged",
        ),
    ] = DEFAULT.steps,
    batch: Annotated[
        int | None, option("batch", "Prompts in an update.", min=1, show_default="4 to 32")
    ] = None,
    rate: Annotated[
        float, option("rate", "Learning rate, relative to each layer's weights.", min=0)
    ] = DEFAULT.rate,
    aware: Annotated[
        float, option("aware", "Weight λ1 of the input-aware orthogonality loss.", min=0)
    ] = DEFAULT.aware,
    agnostic: Annotated[
        float, option("agnostic", "Weight λ2 of the input-agnostic orthogonality loss.", min=0)
    ] = DEFAULT.agnostic,
    pbo: Annotated[
        bool, option("pbo", "Use the paper's PBO loss in place of the input-agnostic one.")
    ] = False,
    seed: Annotated[int, option("seed", "Seed of the training prompts and noise.")] = DEFAULT.seed,
    verify_images: Annotated[
        int | None,
        option("verify-images", "Fewest prompts that verify an adapter.", min=1, show_default="4"),
    ] = None,
    verify_most: Annotated[
        int, option("verify-most", "Prompts that settle a doubtful verdict.", min=1)
    ] = DEFAULT.most_images,
    stand_ins: Annotated[
        int, option("stand-ins", "Most stand-ins to try for a concept.", min=0)
    ] = DEFAULT.stand_ins,
    removes: Annotated[
        float,
        option(
            "removes",
            "Share of the bare model's detections that an adapter must remove.",
            min=0,
            max=1,
        ),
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
        most_images=verify_most,
        stand_ins=stand_ins,
    )
    loading = LoadOptions(dtype, device, steps, guidance, scheduler, weights)
    listed, adapters = options.read_list(concepts), Store(store or data / "store")

    from dyme_training.offline import train_offline

    with progress_bar() as report:
        summary = train_offline(
            model,
            loading,
            judge,
            listed.hierarchy,
            adapters,
            settings,
            data / "checkpoints",
            retry,
            report,
            listed.png,
        )
    if summary is None:
        return
    counts = Counter(
        "failed" if concept in summary.unfit else entry.verification.status
        for concept, entry in summary.attempts.items()
    )
    verdicts = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    typer.echo(f"Adapters: {verdicts}." if counts else "Nothing to train.")
    if summary.warning:
        typer.echo(summary.warning, err=True)
    for concept, entry in summary.failed.items():
        state = "stays blocked" if concept in summary.blocked else "keeps its earlier adapter"
        sample = f"{adapters.bucket.location}/samples/{entry.verification.sample}.png"
        typer.echo(f'"{entry.name}" {state}. {entry.verification.reason} See {sample}', err=True)
    for entry in summary.unfit.values():
        passed = " and ".join(entry.verification.compositions)
        typer.echo(
            f'"{entry.name}" stays blocked under {composition}. It passed only under {passed}.',
            err=True,
        )
    if summary.blocked:
        raise typer.Exit(1)
