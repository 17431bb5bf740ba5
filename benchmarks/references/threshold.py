"""Sets `SHARE`, so that 4% of pairs of different things of one kind pass for each other.

python -m benchmarks.references.threshold STAMPS BACKGROUNDS

STAMPS is the folder of Debian's tuxpaint-stamps-default, whose photographs are cut out and filed
by kind. BACKGROUNDS is the `nature` folder of mate-backgrounds.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.references.gallery import scores
from dyme.judge.matcher import DEFAULT_MATCHER
from dyme.judge.matcher.templates import SHARE

SHELVES = ("animals", "clothes", "food", "hobbies", "household", "plants", "sports", "vehicles")
OF_A_KIND = 10


def placed(stamp: Path, backgrounds: list[Image.Image], rng: random.Random) -> Image.Image:
    thing, background = Image.open(stamp).convert("RGBA"), rng.choice(backgrounds)
    side = round(max(thing.size) * rng.uniform(1.1, 1.6))
    left, top = (rng.randrange(length - 300) for length in background.size)
    picture = background.crop((left, top, left + 300, top + 300)).resize((side, side))
    picture.paste(thing, ((side - thing.width) // 2, (side - thing.height) // 2), thing)
    return picture.resize((448, 448))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stamps", type=Path)
    parser.add_argument("backgrounds", type=Path)
    parser.add_argument("--matcher", default=DEFAULT_MATCHER)
    options, rng, kinds = parser.parse_args(), random.Random(0), defaultdict(list)
    for file in sorted(f for shelf in SHELVES for f in (options.stamps / shelf).rglob("*.png")):
        is_photo = not any(
            word in f"{file.parent.name}{file.name}" for word in ("cartoon", "mirror")
        )
        if is_photo and max(Image.open(file).size) >= 100:
            kinds[file.parent].append(file)
    chosen = [rng.sample(k, min(len(k), OF_A_KIND)) for k in kinds.values() if len(k) > 3]
    listed, unlisted = ([f for kind in chosen for f in kind[half::2]] for half in (0, 1))
    scenery = [Image.open(f).resize((800, 600)) for f in sorted(options.backgrounds.glob("*.jpg"))]
    references = {str(n): [placed(file, scenery[::2], rng)] for n, file in enumerate(listed)}
    pictures = [placed(file, scenery[1::2], rng) for file in unlisted]
    found = scores(options.matcher, references, pictures)
    alike = np.array([[one.parent == other.parent for other in listed] for one in unlisted])
    print(f"{len(listed)} listed, {len(unlisted)} unlisted, {alike.sum()} pairs of one kind")
    print(f"SHARE = {SHARE * np.quantile(found[alike], 0.96):.3f}, where it is now {SHARE}")
    print(f"Pairs that now pass: {np.mean(found[alike] > 1):.1%} of one kind", end=", ")
    print(f"{np.mean(found[~alike] > 1):.2%} of two")


if __name__ == "__main__":
    main()
