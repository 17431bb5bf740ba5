"""The operator's folder of style LoRAs. A process without torch can import it."""

from difflib import get_close_matches
from pathlib import Path

from dyme.errors import BadRequest, quoted
from dyme_adapters.peft_format import DIFFUSERS_WEIGHTS, WEIGHTS

TENANTS = "tenants"
"""The subfolder that holds a folder of private LoRAs for each tenant, under the tenant's name."""


def style_files(folder: Path) -> dict[str, Path]:
    """Find a folder's LoRAs by name: each NAME.safetensors, and each peft or diffusers NAME/."""
    saved = [*folder.glob(f"*/{DIFFUSERS_WEIGHTS}"), *folder.glob(f"*/{WEIGHTS}")]
    files = {file.parent.name: file for file in saved}
    files |= {file.stem: file for file in folder.glob("*.safetensors")}
    return {name: files[name] for name in sorted(files) if not name.startswith(".")}


def style_file(folder: Path | None, name: str, tenant: str | None = None) -> Path:
    """Look up the LoRA called `name` among a tenant's own, and then among the shared ones.

    The name and the tenant are compared with the folder's listing, and never used to build a path.
    """
    files: dict[str, Path] = {}
    if folder:
        own = (each for each in folder.glob(f"{TENANTS}/*") if each.name == tenant)
        for place in (folder, *own):
            files |= style_files(place)
    if name in files:
        return files[name]
    nearest = get_close_matches(name[:100], files, n=5, cutoff=0)
    known = f"The nearest are {quoted(nearest)}" if files else "No --loras folder holds any"
    raise BadRequest("loras", f'names "{name[:100]}", which is not a style LoRA here. {known}.')
