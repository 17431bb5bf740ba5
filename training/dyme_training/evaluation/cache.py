"""What was seen in each picture, kept in SQLite so that no picture is drawn twice."""

import io
import json
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from dyme_training.evaluation.trials import Detection

FORMAT = 1


@dataclass(frozen=True)
class Observation:
    """What was seen in one picture."""

    detection: Detection | None = None
    """None if there is no image: the prompt was refused, or the model drew NaN."""
    features: bytes = b""
    """The picture's features for FID, as float32 bytes."""
    thumbnail: bytes = b""


class ResultCache:
    """Observations by the key of their picture, in the run's folder."""

    def __init__(self, folder: Path) -> None:
        self._database = sqlite3.connect(folder / f"pictures-{FORMAT}.sqlite")
        self._database.execute("CREATE TABLE IF NOT EXISTS inputs (key TEXT PRIMARY KEY, png)")
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS pictures (key TEXT PRIMARY KEY, seen, features, thumbnail)"
        )

    def get(self, key: str) -> Observation | None:
        query = "SELECT seen, features, thumbnail FROM pictures WHERE key = ?"
        if (row := self._database.execute(query, [key]).fetchone()) is None:
            return None
        detection = json.loads(row[0])[0]
        if detection:
            shown, ranked, ordered = detection
            detection = Detection(frozenset(shown), tuple(ranked), ordered)
        return Observation(detection, *row[1:])

    def add(self, observations: Mapping[str, Observation]) -> None:
        """Stores the observations in one transaction."""
        rows = [(key, _seen(o), o.features, o.thumbnail) for key, o in observations.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?, ?)", rows)

    def picture(self, key: str, draw: Callable[[], Image.Image]) -> Image.Image:
        """A whole picture, which is drawn if it is not held."""
        if row := self._database.execute("SELECT png FROM inputs WHERE key = ?", [key]).fetchone():
            return Image.open(io.BytesIO(row[0]))
        (image := draw()).save(file := io.BytesIO(), "PNG")
        with self._database:
            self._database.execute("INSERT INTO inputs VALUES (?, ?)", [key, file.getvalue()])
        return image

    def close(self) -> None:
        self._database.close()


def _seen(observation: Observation) -> str:
    found = observation.detection
    detection = found and [sorted(found.shown), found.ranked, found.ordered]
    return json.dumps([detection])
