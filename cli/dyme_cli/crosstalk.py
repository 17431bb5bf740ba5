"""`dyme crosstalk`: measure how similar the trained erasure adapters are to each other."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dyme.models.options import LoadOptions
from dyme_adapters.errors import DymeError
from dyme_cli import options
from dyme_cli.options import option


def crosstalk(
    out: options.PictureOption = Path("crosstalk.png"),
    model: options.ModelOption = "demo",
    concepts: options.ConceptsOption = None,
    store: options.StoreOption = None,
    data: options.DataOption = options.DATA,
    dtype: options.DtypeOption = "auto",
    weights: options.WeightsOption = "auto",
    device: options.DeviceOption = "auto",
    guidance: options.GuidanceOption = None,
    under: Annotated[str, option("under", "Compare only concepts whose id starts with this.")] = "",
    most: Annotated[int, option("most", "The most adapters to compare.", min=2)] = 24,
) -> None:
    """Plot the similarity of each pair of adapters, and write the figures as JSON beside it."""
    from dyme.engine.loaded import LoadedAdapter
    from dyme.models.loading import load_model
    from dyme_adapters.store import Store
    from dyme_training.crosstalk import crosstalk

    listed = options.read_list(concepts).hierarchy if concepts else None
    adapters = Store(options.trained_store(store, data, model))
    loaded = load_model(model, LoadOptions(dtype, device, guidance_scale=guidance, weights=weights))
    entries = adapters.offered(loaded.facts.fingerprint).entries
    ids = [id for id in entries if id.startswith(under) and (listed is None or id in listed)]
    if len(ids) < 2:
        raise DymeError(
            f"{adapters.bucket.location} has {len(ids)} such adapters for this model, and "
            "crosstalk needs two. Run `dyme train` first."
        )
    chosen = [LoadedAdapter.of(adapters.adapter(entries[id].digest), loaded) for id in ids[:most]]
    result, figures = crosstalk(loaded, chosen), out.with_suffix(".json")
    result.plot(out)
    figures.write_text(json.dumps(result.record()) + "\n")
    typer.echo(f"Compared {len(chosen)} of {len(ids)} adapters: {out}, {figures}")
