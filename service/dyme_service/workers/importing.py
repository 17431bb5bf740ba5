"""Imports adapters that were made elsewhere or for another model, and verifies each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.adapter import Adapter, Manifest
from dyme_adapters.errors import DymeError
from dyme_adapters.exports import find_loras, read_listing
from dyme_adapters.peft_format import read_manifest, reading
from dyme_adapters.release import Entry, Release
from dyme_service.fields import one_concept
from dyme_service.releases.repository import ReleaseRepository
from dyme_training.settings import TrainingProgress, TrainSettings

if TYPE_CHECKING:
    from dyme.detection.detector import Detector
    from dyme.models.family import ModelFamily


@dataclass(frozen=True)
class Import:
    """The LoRAs that were given, matched to concepts before any model is loaded."""

    hierarchy: Hierarchy
    loras: dict[Path, Manifest]
    unlisted: tuple[str, ...]
    """The ids of concepts whose adapters are left out, since `hierarchy` lacks them."""

    @classmethod
    def find(cls, paths: Sequence[Path], listed: Hierarchy, concept: str | None = None) -> "Import":
        """Find the LoRAs at those paths. With nothing `listed`, exports say what they erase."""
        found = {
            lora.resolve(): lora for path in paths for lora in find_loras(path, nested=not concept)
        }.values()
        if concept:
            node = one_concept("concept", listed, concept) if listed else Concept((concept,))
            loras = dict.fromkeys(found, Manifest(node.id, node.name, "", "imported"))
            listed = listed or Hierarchy([node])
        else:
            listings = [read_listing(lora) for lora in found]
            loras = {lora: read_manifest(lora) for lora in found}
            listed = listed or Hierarchy(Concept(**listing) for listing in listings)
        first: dict[str, Path] = {}
        for lora, manifest in loras.items():
            if (other := first.setdefault(manifest.concept, lora)) != lora:
                raise DymeError(f'{other} and {lora} are both for "{manifest.name}". Give one.')
        wanted = {lora: each for lora, each in loras.items() if each.concept in listed}
        return cls(listed, wanted, tuple(id for id in first if id not in listed))

    def read(self, model: "ModelFamily") -> list[Adapter]:
        """Read the LoRAs as adapters for a model. Raises if any of them does not fit it whole."""
        from dyme.engine.loaded import LoadedAdapter
        from dyme.models.lora_files import read_lora

        adapters = []
        for lora, manifest in self.loras.items():
            layers = read_lora(lora, model)
            with reading(lora):
                adapter = Adapter(replace(manifest, fingerprint=model.facts.fingerprint), layers)
                LoadedAdapter.of(adapter, model)
            adapters.append(adapter)
        return adapters

    def publish(
        self,
        adapters: Sequence[Adapter],
        repository: ReleaseRepository,
        model: "ModelFamily",
        judge: "Detector | None",
        settings: TrainSettings,
        report: Callable[[TrainingProgress], None],
    ) -> dict[str, Entry]:
        """Verify each adapter, publish those that pass, and give every verdict."""
        from dyme_training.trainer import Trainer

        fingerprint = model.facts.fingerprint
        current = {release.fingerprint: release for release in repository.releases()}
        release = current.get(fingerprint, Release(fingerprint))
        trainer = Trainer(model, repository.store, judge, settings, report=report)
        entries: dict[str, Entry] = trainer.admit(self.hierarchy, release, adapters)
        repository.admit(fingerprint, entries)
        return entries
