"""Finds adapters that a model may take over from other forms of its checkpoint.

No hash says which checkpoint a GGUF file was made from. For a quantised model any adapter that fits
is therefore a candidate, and only verification on that model lets it serve.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.engine.loaded import LoadedAdapter
from dyme.models.family import ModelFamily
from dyme.models.fingerprint import in_fp8
from dyme.models.packed import packed_layers
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_training.pending import suits
from dyme_training.settings import Recipe


def candidates(
    model: ModelFamily, store: Store, own: Release, concepts: Sequence[Concept], recipe: Recipe
) -> dict[Concept, Adapter]:
    """Another model's adapter for each concept that has had no attempt in the release `own`."""
    untried = [concept for concept in concepts if not any(own.slot(concept.id))]
    if not untried:
        return {}
    if packed_layers(model.denoiser):
        stores = (store, Store(demo.STORE, create=False))
        others = [(each, release) for each in stores for release in each.all_current()]
    else:
        others = [(store, store.current(in_fp8(own.fingerprint)))]
    offers = [
        (concept, entry, source)
        for source, release in others
        if release.fingerprint != own.fingerprint
        for concept in untried
        if (entry := release.entries.get(concept.id)) and suits(entry, concept, recipe)
    ]
    found: dict[Concept, Adapter] = {}
    for concept, entry, source in sorted(offers, key=lambda offer: offer[1].recipe == "instant"):
        with suppress(AdapterRefused):  # It is damaged, or for another architecture.
            if concept not in found:
                theirs = source.adapter(entry.digest)
                ours = Adapter(replace(theirs.manifest, fingerprint=own.fingerprint), theirs.layers)
                LoadedAdapter.of(ours, model)
                found[concept] = ours
    return found
