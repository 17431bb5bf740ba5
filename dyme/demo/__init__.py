"""The bundled demo: a small latent diffusion model, its judge, its list and its adapters."""

from pathlib import Path

FOLDER = Path(__file__).parent
MODEL = FOLDER / "model"
JUDGE = FOLDER / "judge"
CONCEPTS = FOLDER / "concepts.csv"
STORE = FOLDER / "store"
BUNDLED = {"demo": MODEL}
"""The folders of the bundled models, by the name that `--model` takes."""


def is_demo_list(file: Path) -> bool:
    """Whether a file is a copy of the demo's list, which gets the demo's judge by default."""
    return file.read_bytes() == CONCEPTS.read_bytes()
