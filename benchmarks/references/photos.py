"""The matcher on DreamBooth's photographs, with the first two of each subject as its references.

python -m benchmarks.references.photos FOLDER
"""

import argparse
import random
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.references.gallery import scores
from dyme.judge.matcher import DEFAULT_MATCHER

REFERENCES = 2


def in_a_quarter(photo: Image.Image, rng: random.Random) -> Image.Image:
    """The photograph at half its width, anywhere on a background of coloured blots."""
    blots = Image.frombytes("RGB", (12, 12), rng.randbytes(12 * 12 * 3))
    picture = blots.resize(photo.size).filter(ImageFilter.GaussianBlur(4))
    picture.paste(
        photo.reduce(2), (rng.randrange(photo.width // 2), rng.randrange(photo.height // 2))
    )
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of photographs for each subject")
    parser.add_argument("--matcher", default=DEFAULT_MATCHER)
    options, rng = parser.parse_args(), random.Random(0)
    folders = sorted(path for path in options.folder.iterdir() if path.is_dir())
    photos = {f.name: [Image.open(p).convert("RGB") for p in sorted(f.glob("*"))] for f in folders}
    places = [(s, n) for s, own in enumerate(photos.values()) for n in range(len(own))]
    subject, number = np.array(places).T
    whole, other = [photo for own in photos.values() for photo in own], number >= REFERENCES
    references = {name: own[:REFERENCES] for name, own in photos.items()}
    found = scores(options.matcher, references, whole + [in_a_quarter(p, rng) for p in whole]) > 1
    halves = [list(half) for half in combinations(range(len(photos)), (len(photos) + 1) // 2)]
    for title, hits in zip(("Whole", "In a quarter"), np.split(found, 2), strict=True):
        own = hits[np.arange(len(hits)), subject][other]
        flagged = np.array([hits[~np.isin(subject, h)][:, h].any(1).mean() for h in halves])
        print(
            f"{title}: {own.sum()} of {len(own)} found. Unlisted subjects' photographs flagged, "
            f"over {len(halves)} ways to list half: mean {flagged.mean():.1%}, "
            f"worst {flagged.max():.1%}, at most 4% in {np.mean(flagged <= 0.04):.0%} of them."
        )


if __name__ == "__main__":
    main()
