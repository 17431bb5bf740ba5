"""`dyme eval`: compare dyme with other concept erasure methods, by the paper's protocols."""

import fnmatch
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme.engine.settings import EngineSettings
from dyme.models.options import LoadOptions
from dyme_adapters.errors import DymeError
from dyme_cli import options
from dyme_cli.evaluate_pictures import evaluate_pictures, refuse_other_options
from dyme_cli.options import option
from dyme_cli.progress import progress_bar
from dyme_training.settings import TrainSettings, bank_progress

if TYPE_CHECKING:
    from dyme_training.evaluation.results import Results
    from dyme_training.evaluation.study import Study

DEFAULT = TrainSettings()
PAPER_LISTS = ("cifar100", "imagenette", "characters")
PAPER_COUNTS = {"images": 200, "tuples": None, "groups": None, "per_target": True}


def _count(name: str, text: str, default: str) -> Any:
    return option(name, text, min=1, show_default=default)


def evaluate(
    context: typer.Context,
    model: options.ModelOption = "demo",
    concepts: Annotated[
        str | None,
        option(
            "concepts",
            "The list: a file, or demo, cifar100, imagenette or characters.",
            show_default="the demo's, or cifar100",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option(
            "out",
            "Folder for the results, from which a run resumes.",
            file_okay=False,
            show_default="DATA/eval, or DATA/eval-pictures",
        ),
    ] = None,
    protocols: Annotated[
        str,
        option(
            "protocols",
            "Protocols to run, separated by commas: "
            "scope, conjunctions, hierarchy, ablation, rewording, inputs.",
        ),
    ] = "all",
    methods: Annotated[
        str,
        option(
            "methods",
            "Methods to compare, separated by commas: "
            "none, dyme, guarded, gateway, paper, delete, replace, negative, always-on, "
            "esd, uce, spm, mace, salun, ac, fmn, config-*.",
        ),
    ] = "all",
    checkpoint: Annotated[
        list[str] | None,
        option("checkpoint", "NAME=MODEL: an erased model to score too. It may hold {scope}."),
    ] = None,
    paper: Annotated[bool, option("paper", "Use the paper's lists, counts and scorer.")] = False,
    images: Annotated[
        int | None, _count("images", "Images behind each figure of a cell.", "40")
    ] = None,
    tuples: Annotated[
        int | None, _count("tuples", "Tuples of five concepts to draw conjunctions from.", "3")
    ] = None,
    groups: Annotated[
        int | None, _count("groups", "Series, and brands, to take from each third by size.", "1")
    ] = None,
    seed: Annotated[int, option("seed", "Seed of the prompts, pictures and training.")] = 0,
    scorer: Annotated[
        Literal["judge", "classifier", "detector"] | None,
        option("scorer", "What decides which concepts a picture shows.", show_default="judge"),
    ] = None,
    reference: Annotated[
        Path | None,
        option("reference", "Folder of reference images. Adds FID.", exists=True, file_okay=False),
    ] = None,
    features: Annotated[
        str, option("features", "Feature network for FID: inception, judge or timm:NAME.")
    ] = "inception",
    tuning: Annotated[
        Path | None,
        option(
            "tuning", "TOML file of the methods' training settings.", exists=True, dir_okay=False
        ),
    ] = None,
    plan: Annotated[bool, option("plan", "Print the scopes and counts, and stop.")] = False,
    pictures: Annotated[
        Path | None,
        option(
            "pictures",
            "Score the judge instead, on a table of pictures with the columns file and shows.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    false_alarms: options.FalseAlarmsOption = DEFAULT_FALSE_ALARMS,
    store: options.StoreOption = None,
    recipe: options.RecipeOption = DEFAULT.recipe,
    composition: options.CompositionOption = DEFAULT.composition,
    relevance: options.RelevanceOption = DEFAULT.engine.relevance,
    judge: options.JudgeOption = None,
    embedder: options.EmbedderOption = "auto",
    dtype: options.DtypeOption = "auto",
    weights: options.WeightsOption = "auto",
    device: options.DeviceOption = "auto",
    steps: options.StepsOption = None,
    guidance: options.GuidanceOption = None,
    scheduler: options.SchedulerOption = None,
    data: options.DataOption = options.DATA,
) -> None:
    """Score erasure methods by the paper's protocols, or the judge on labelled pictures.

    Run it again to resume.
    """
    folder = out or data / ("eval-pictures" if pictures else "eval")
    if pictures:
        refuse_other_options(context)
        evaluate_pictures(pictures, concepts, folder, store, judge, false_alarms, device)
        return

    from dyme_training.evaluation.baselines.tuning import read_tuning
    from dyme_training.evaluation.protocols import PROTOCOLS, Counts
    from dyme_training.evaluation.study import GUARDED, METHODS, UNET_ONLY, Study
    from dyme_training.evaluation.suites import BUNDLED, open_suite

    usual = PAPER_LISTS if paper else [model if model in BUNDLED else PAPER_LISTS[0]]
    asked = {"images": images, "tuples": tuples, "groups": groups}
    counts: dict[str, Any] = (PAPER_COUNTS if paper else {}) | {k: n for k, n in asked.items() if n}
    checkpoints = dict(map(_checkpoint, checkpoint or ()))
    left_out = {*checkpoints, *(GUARDED if judge == "none" else ())}
    possible = [name for name in METHODS if name not in left_out]
    study = Study(
        [open_suite(source, model) for source in ([concepts] if concepts else usual)],
        _names(protocols, [*PROTOCOLS]),
        _names(methods, possible),
        checkpoints,
        Counts(seed=seed, **counts),
        only_published=paper and not concepts,
        scorer=scorer or ("classifier" if paper else "judge"),
        reference=reference,
        features=features,
        served=TrainSettings(recipe, composition, EngineSettings(relevance=relevance)),
        tuning=read_tuning(tuning, model),
    )
    if judge == "none" and GUARDED.intersection(study.methods):
        raise DymeError("The methods guarded and gateway need a judge. Leave out --judge none.")
    for warning in (warning for suite in study.suites for warning in suite.warnings):
        typer.echo(warning, err=True)
    outline = _outline(study)
    if plan:
        typer.echo(json.dumps(outline, indent=1, ensure_ascii=False))
        return

    from dyme.bank import open_judge
    from dyme.concepts.semantic.embedder import load_embedder
    from dyme.models.loading import load_model
    from dyme_adapters.store import Store
    from dyme_training.evaluation.evaluate import evaluate

    trained = Store(options.trained_store(store, data, model))
    with progress_bar() as report:
        loaded = load_model(model, LoadOptions(dtype, device, steps, guidance, scheduler, weights))
        if methods == "all" and not loaded.cross_attention:
            study = replace(study, methods=[m for m in study.methods if m not in UNET_ONLY])
        if store and not trained.offer_history(loaded.facts.fingerprint):
            raise DymeError(f"{store} has no adapters for this model. Leave out --store to train.")
        judged = open_judge(
            judge, loaded, Store(folder / "store"), bank_progress(report), false_alarms=false_alarms
        )
        results = evaluate(study, loaded, judged, folder, trained, load_embedder(embedder), report)
    _print_tables(results)
    for name in study.checkpoints.keys() - {row.method for row in results.rows}:
        typer.echo(f"{name} has no folder for any cell's scopes. --plan lists them.", err=True)
    typer.echo(f"See {folder / 'report.html'} and {folder / 'results.json'}.")


def _names(typed: str, everything: list[Any]) -> list[Any]:
    """Expand a comma-separated list of names or glob patterns, such as `config-*`, or `all`."""
    patterns = typed.replace(",", " ").split() if typed != "all" else ["*"]
    return list(
        dict.fromkeys(name for p in patterns for name in fnmatch.filter(everything, p) or [p])
    )


def _checkpoint(typed: str) -> tuple[str, str]:
    name, _, source = typed.partition("=")
    if not name or not source:
        raise DymeError(f'--checkpoint "{typed}" must be NAME=MODEL, as in mace=models/{{scope}}.')
    return name, source


def _outline(study: "Study") -> list[dict[str, Any]]:
    """Describe what a study would train and draw, as `--plan` prints it."""
    outline = []
    for suite in study.suites:
        plan = study.plan(suite)
        cells = {(cell.protocol, cell.name): cell for own in plan.values() for cell in own}
        scopes = {scope for cell in cells.values() for scope in cell.scopes}
        outline.append(
            {
                "list": suite.name,
                "trials": {name: sum(len(c.trials) for c in own) for name, own in plan.items()},
                "cells": {": ".join(k): [s.label for s in c.scopes] for k, c in cells.items()},
                "scopes": dict(sorted((s.label, [c.name for c in s.concepts]) for s in scopes)),
            }
        )
    return outline


def _print_tables(results: "Results") -> None:
    from rich import box, console, table
    from rich.text import Text

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    for found in results.tables():
        title = f"Harmonic accuracy, %: {found.protocol} on {found.suite}"
        if any(map(found.paper, found.cells)):
            title += " (the paper's in brackets)"
        columns = [table.Column(name, justify="right") for name in (*found.cells, "Mean")]
        sheet = table.Table("Method", *columns, title=Text(title), box=box.SIMPLE_HEAD)
        for method in found.methods:
            figures = []
            for cell, rows in found.cells.items():
                own, paper = rows.get(method), found.paper(cell).get(method)
                theirs = f" ({paper.harmonic:.1f})" if paper and paper.harmonic else ""
                figures.append(figure(own.harmonic.value if own else None) + theirs)
            sheet.add_row(Text(results.titles[method]), *figures, figure(found.mean(method)))
        if (ceiling := found.mean_ceiling()) is not None:
            sheet.add_row("Ceiling", *map(figure, [*map(found.ceiling, found.cells), ceiling]))
        console.Console().print(sheet)
