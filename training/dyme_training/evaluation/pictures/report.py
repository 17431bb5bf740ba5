"""The judge's figures as one HTML file, with the curve and a sheet of the mistakes inside it."""

import io
from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import ImageDraw

from dyme.detection.results import Hit
from dyme.pictures import picture_bytes, read_picture
from dyme_training.evaluation.pictures.results import (
    FIGURES,
    Figures,
    Judged,
    Mistake,
    PictureResults,
)
from dyme_training.evaluation.report import page, svg

MISTAKES: dict[Mistake, tuple[str, str]] = {
    "flagged": ("Innocent, and flagged", "The clearest come first. Some may be wrongly labelled."),
    "wrong": ("Given only a wrong name", "The clearest come first."),
    "second": ("Given a second name", "The clearest come first."),
    "missed": ("Missed", "The nearest misses come first."),
}
SHEET_PICTURES = 60
"""The most pictures that the sheet has of each kind of mistake."""
THUMBNAIL = 176
FALSE_HIT, TRUE_HIT = "#c62828", "#2e7d32"


class Card(NamedTuple):
    """One mistake on the sheet."""

    judged: Judged
    near: Mapping[str, Hit]
    """The near misses of the concepts that the picture shows."""
    thumbnail: bytes


def html(results: PictureResults) -> str:
    sheets = {}
    for kind in MISTAKES:
        own = sorted((each for each in results.judged if each.mistake == kind), key=_score)[::-1]
        cards = [Card(each, _near(each), _thumbnail(each)) for each in own[:SHEET_PICTURES]]
        sheets[kind] = len(own), cards
    return page(
        "pictures/report.html",
        results=results,
        setup=results.setup,
        figures=FIGURES,
        plot=plot(results.curve, results.setup["false_alarms"]),
        mistakes=MISTAKES,
        sheets=sheets,
    )


def plot(curve: Mapping[float, Figures], chosen: float) -> bytes | None:
    """Plots found against flagged as SVG, or gives None if either has no pictures."""
    points = {
        rate: (flagged, found)
        for rate, own in curve.items()
        if (flagged := own["flagged"]) and (found := own["found"])
    }
    if not points:
        return None
    figure = Figure((9, 4.6), layout="constrained")
    axes, places = figure.subplots(), {r: (x.value, y.value) for r, (x, y) in points.items()}
    axes.plot(*zip(*places.values(), strict=True), "o-", markersize=5, clip_on=False)
    x, y = points[chosen]
    across, up = ([[max(0, e.value - e.low)], [max(0, e.high - e.value)]] for e in (x, y))
    label = f"--false-alarms {chosen:g}, with 95% intervals"
    axes.errorbar(
        x.value, y.value, up, across, "D", color="C1", elinewidth=0.8, label=label, clip_on=False
    )
    # Rates that flag as many pictures share one label, or theirs would overlap.
    for share in sorted({share for share, _ in places.values()}):
        rates = [rate for rate in places if places[rate][0] == share]
        text = "–".join(dict.fromkeys(f"{rate:g}" for rate in (rates[0], rates[-1])))
        axes.annotate(text, places[rates[-1]], (5, -13), textcoords="offset points", color="0.35")
    axes.set_xscale("symlog", linthresh=1, linscale=0.7)
    ticks = (0, 0.5, 1, 2, 5, 10, 20, 50, 100)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=(-0.05, 100), ylim=(-9, 104))
    axes.set(xlabel="Innocent pictures flagged, %", ylabel="Found, %")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center")
    return svg(figure)


def _near(judged: Judged) -> dict[str, Hit]:
    labels = judged.picture.labels
    return {id: hit for id, hit in judged.near.items() if any(id in x.accepted for x in labels)}


def _score(judged: Judged) -> float:
    """The score of the clearest false hit or, if there is none, of the nearest miss."""
    hits = [judged.hits[id] for id in judged.false_hits] or _near(judged).values()
    return max((hit.score for hit in hits), default=0)


def _thumbnail(judged: Judged) -> bytes:
    """A small JPEG with a box around each hit."""
    image = read_picture(picture_bytes(judged.picture.path), judged.picture.file)
    width = image.width
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    for id, hit in judged.hits.items():
        box = [edge * image.width / width for edge in hit.box]
        colour = FALSE_HIT if id in judged.false_hits else TRUE_HIT
        ImageDraw.Draw(image).rectangle(box, outline=colour, width=3)
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()
