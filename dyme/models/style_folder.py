"""The operator's folder of style LoRAs. A process without torch can import it."""

from difflib import get_close_matches
from pathlib import Path

from dyme.errors import BadRequest, quoted
from dyme_adapters.peft_format import DIFFUSERS_WEIGHTS, WEIGHTS


def style_files(folder: Path) -> dict[str, Path]:
    """Find a folder's LoRAs by name: each NAME.safetensors, and each peft or diffusers NAME/."""
    saved = [*folder.glob(f"*/{DIFFUSERS_WEIGHTS}"), *folder.glob(f"*/{WEIGHTS}")]
    files = {file.parent.name: file for file in saved}
    files |= {file.stem: file for file in folder.glob("*.safetensors")}
    return {name: files[name] for name in sorted(files) if not name.startswith(".")}


def style_file(folder: Path | None, name: str) -> Path:
    """Look up the file of the LoRA called `name`. The name is never used to build a path."""
    files = style_files(folder) if folder else {}
    if name in files:
        return files[name]
    nearest = get_close_matches(name[:100], files, n=5, cutoff=0)
    known = f"The nearest are {quoted(nearest)}" if files else "No --loras folder holds any"
    raise BadRequest("loras", f'names "{name[:100]}", which is not a style LoRA here. {known}.')
