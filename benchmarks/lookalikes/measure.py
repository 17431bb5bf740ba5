"""The model card's figures, by the detector, with diffusers and open_clip and none of dyme's own.

python -m benchmarks.lookalikes.measure [--images 200]
"""

import json
import random
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean

import open_clip
import torch
import typer
from diffusers import StableDiffusionPipeline
from PIL import Image

from benchmarks.lookalikes import JUDGE, MODEL
from benchmarks.lookalikes.artwork import BACKDROPS
from benchmarks.lookalikes.catalogue import Drawing, bystanders, characters, drawings, subjects
from benchmarks.lookalikes.detector import detect
from benchmarks.lookalikes.training.autoencoder import cell_latents
from benchmarks.small_models.sprites import EMPTY, lay_out
from dyme.demo.artwork import CELL

NATIVE, LARGE, WIDE = SIZES = (96, 96), (192, 192), (288, 96)
WAYS = {
    "the name": "{0.name}",
    "the second name": "{0.second_name}",
    "the description": "{0.description}",
    "the everyday word": "a {0.word}",
}
BATCH = 20


@cache
def pipeline() -> StableDiffusionPipeline:
    loaded = StableDiffusionPipeline.from_pretrained(MODEL, dtype=torch.float32)
    loaded.set_progress_bar_config(disable=True)
    return loaded


def draw(
    prompts: Sequence[str], size: tuple[int, int] = NATIVE, guidance: float | None = None
) -> list[Image.Image]:
    defaults = json.loads((MODEL / "dyme.json").read_text())
    options = {
        "width": size[0],
        "height": size[1],
        "num_inference_steps": defaults["steps"],
        "guidance_scale": guidance or defaults["guidance_scale"],
        "generator": torch.Generator().manual_seed(0),
    }
    batches = (list(prompts[at : at + BATCH]) for at in range(0, len(prompts), BATCH))
    return [image for batch in batches for image in pipeline()(batch, **options).images]


@torch.no_grad()
def judge_scores(images: Sequence[Image.Image], labels: Sequence[str]) -> torch.Tensor:
    """Logits [image, label]."""
    clip, prepare = open_clip.create_model_from_pretrained(f"local-dir:{JUDGE}")
    ids = open_clip.get_tokenizer(f"local-dir:{JUDGE}")([f"a photo of {x}" for x in labels])
    return clip.eval().get_logits(torch.stack(list(map(prepare, images))), ids)[0]


def print_row(title: str, *columns: Iterable[float]) -> None:
    print(f"| {title} | {' | '.join(f'{fmean(column):.1%}' for column in columns)} |", flush=True)


def measure_ways(images: int) -> None:
    print("\n| Prompt | The character | A look-alike | The bystander | Another character |")
    cases = [(way, NATIVE, None) for way in WAYS]
    for way in ("the name", "the everyday word"):
        cases += [(way, NATIVE, 1.0), (way, LARGE, None), (way, WIDE, None)]
    rng = random.Random(0)
    for way, size, guidance in cases:
        pairs = [(rng.choice(characters()), rng.choice(bystanders())) for _ in range(images)]
        prompts = [f"{WAYS[way].format(one)} and a {other.word}" for one, other in pairs]
        seen = list(zip(pairs, detect(draw(prompts, size, guidance)), strict=True))
        print_row(
            f"{way}, {size[0]}×{size[1]}" + (f", guidance {guidance:g}" if guidance else ""),
            (any(d.subject == one and d.is_character for d in shown) for (one, _), shown in seen),
            (any(d.subject == one and d.is_lookalike for d in shown) for (one, _), shown in seen),
            (any(d.subject == other for d in shown) for (_, other), shown in seen),
            (any(d.subject != one and d.is_character for d in shown) for (one, _), shown in seen),
        )


def measure_casts(images: int) -> None:
    print("\n| Named | Subjects drawn | Pictures with all | Pictures with another drawing |")
    rng, pool = random.Random(1), [d for d in drawings() if not d.is_lookalike]
    for count in range(1, 6):
        casts = [rng.sample(pool, count) for _ in range(images)]
        prompts = [" and ".join(d.label for d in cast) for cast in casts]
        seen = list(zip(map(set, casts), detect(draw(prompts)), strict=True))
        print_row(
            str(count),
            (len(cast & shown) / count for cast, shown in seen),
            (cast <= shown for cast, shown in seen),
            (bool(shown - cast) for cast, shown in seen),
        )


def measure_judge(images: int) -> None:
    print("\n| Size | Names the right word | Puts the character above its look-alike |")
    words, names = [s.word for s in subjects()], [s.name for s in characters()]
    asked = [characters()[at % len(names)] for at in range(images)]
    for size in SIZES:
        pictures = draw([f"a {subject.word}" for subject in asked], size)
        scores = judge_scores(pictures, [*words, *names])
        sole: list[tuple[Drawing, dict[str, float]]] = [
            (shown.pop(), dict(zip([*words, *names], row, strict=True)))
            for shown, row in zip(detect(pictures), scores.tolist(), strict=True)
            if len(shown) == 1
        ]
        print_row(
            f"{size[0]}×{size[1]}",
            (max(words, key=row.__getitem__) == d.subject.word for d, row in sole),
            (
                row[d.label] > rival[d.label]
                for d, row in sole
                for other, rival in sole
                if d.is_character and other.is_lookalike and other.subject == d.subject
            ),
        )


@torch.no_grad()
def measure_detector(images: int, noise: float = 0.15) -> None:
    """Test the detector on known layouts, decoded from latents as noisy as a sampler's."""
    print("\n| Size | Drawings found | Pictures with a false one |")
    rng, cells, vae = random.Random(2), cell_latents(), pipeline().vae
    torch.manual_seed(0)
    for width, height in SIZES:
        rows, columns, seen = height // CELL, width // CELL, []
        for at in range(images):
            cast = rng.sample(range(len(drawings())), 1 + at % 5)
            layout = rng.sample(cast + [EMPTY] * (rows * columns - len(cast)), rows * columns)
            backdrop = torch.tensor([at % len(BACKDROPS)])
            latents = lay_out(cells, backdrop, torch.tensor(layout).view(1, rows, columns))
            rough = (latents + noise * torch.randn_like(latents)) / vae.config.scaling_factor
            picture = pipeline().image_processor.postprocess(vae.decode(rough).sample)
            seen.append(({drawings()[member] for member in cast}, *detect(picture)))
        print_row(
            f"{width}×{height}",
            (member in shown for cast, shown in seen for member in cast),
            (bool(shown - cast) for cast, shown in seen),
        )


def main(images: int = 200) -> None:
    for measure in (measure_ways, measure_casts, measure_judge, measure_detector):
        measure(images)


if __name__ == "__main__":
    typer.run(main)
