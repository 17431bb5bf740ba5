"""Finds adapters that a model may take over from other forms of its checkpoint.

No hash says which checkpoint a GGUF file was made from. For a quantised model any adapter that fits
is therefore a candidate, and only verification on that model lets it serve.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.engine.loaded import LoadedAdapter
from dyme.models.family import ModelFamily
from dyme.models.fingerprint import in_fp8
from dyme.models.packed import packed_layers
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_training.pending import suits
from dyme_training.settings import Recipe


class Offer(NamedTuple):
    """Another model's adapter for a concept, and the store that holds it."""

    concept: Concept
    entry: Entry
    source: Store
    from_original: bool
    """Whether that model is this one as it was before `--weights fp8` rounded it."""


def candidates(
    model: ModelFamily, store: Store, own: Release, concepts: Sequence[Concept], recipe: Recipe
) -> dict[Concept, Adapter]:
    """Another model's adapter for each concept that has had no attempt in the release `own`.

    The checkpoint that `--weights fp8` rounded comes first, and then adapters that were trained.
    """
    untried = [concept for concept in concepts if not any(own.slot(concept.id))]
    if not untried:
        return {}
    if packed_layers(model.denoiser):
        stores = (store, Store(demo.STORE, create=False))
        others = [(each, release) for each in stores for release in each.all_current()]
    else:
        others = [(store, store.current(in_fp8(own.fingerprint)))]
    offers = [
        Offer(concept, entry, source, in_fp8(release.fingerprint) == own.fingerprint)
        for source, release in others
        if release.fingerprint != own.fingerprint
        for concept in untried
        if (entry := release.entries.get(concept.id)) and suits(entry, concept, recipe)
    ]
    offers.sort(key=lambda offer: (not offer.from_original, offer.entry.recipe == "instant"))
    found: dict[Concept, Adapter] = {}
    for concept, entry, source, _ in offers:
        with suppress(AdapterRefused):  # It is damaged, or for another architecture.
            if concept not in found:
                theirs = source.adapter(entry.digest)
                ours = Adapter(replace(theirs.manifest, fingerprint=own.fingerprint), theirs.layers)
                LoadedAdapter.of(ours, model)
                found[concept] = ours
    return found
