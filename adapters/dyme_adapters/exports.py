"""A release as a tree of folders, one an adapter, and the LoRAs that a tree holds."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import CONFIG, MANIFEST, export_adapter, read_manifest, reading
from dyme_adapters.release import Release
from dyme_adapters.store import Store

LISTING = "concept.json"


def export_concept(release: Release, concept: str, store: Store, folder: Path) -> None:
    """Write a concept's adapter, and beside it what verifying it elsewhere needs of the list."""
    entry, steps = release.entries[concept], concept.split("/")
    adapter = store.adapter(entry.digest)  # It may have been made for the name under another id.
    export_adapter(replace(adapter, manifest=replace(adapter.manifest, concept=concept)), folder)
    nodes = (release.entries.get("/".join(steps[: depth + 1])) for depth in range(len(steps)))
    path = [node.name if node else step for node, step in zip(nodes, steps, strict=True)]
    listing = {"path": path, "kind": entry.kind, "substitute": entry.substitute}
    (folder / LISTING).write_text(json.dumps(listing, indent=2) + "\n")


def read_listing(lora: Path) -> dict[str, Any]:
    """The fields of the concept that an exported folder erases."""
    if not (lora / MANIFEST).exists():
        raise AdapterRefused(f"{lora} does not say which concept it erases. Give --concept.")
    manifest = read_manifest(lora)
    with reading(lora):
        listing = json.loads((lora / LISTING).read_bytes()) if (lora / LISTING).exists() else {}
        path = listing["path"] if listing else [*manifest.concept.split("/")[:-1], manifest.name]
        return {
            "path": tuple(path),
            **{k: listing[k] for k in ("kind", "substitute") if listing and listing[k]},
        }


def find_loras(path: Path, *, nested: bool) -> list[Path]:
    """Each peft folder, and each .safetensors file outside one, at `path` or `nested` under it."""
    if path.is_file():
        return [path]
    search = path.rglob if nested else path.glob
    folders = {config.parent for config in search(CONFIG)}
    files = {file for file in search("*.safetensors") if file.parent not in folders}
    if not folders | files:
        raise AdapterRefused(f"{path} holds no LoRA. Give a peft folder or a .safetensors file.")
    return sorted(folders | files)
