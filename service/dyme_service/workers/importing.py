"""Adapters made elsewhere: read before the model is loaded, and verified like any other."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.adapter import Adapter, Manifest
from dyme_adapters.errors import DymeError
from dyme_adapters.peft_format import CONFIG, import_adapter
from dyme_adapters.release import Entry, Release
from dyme_service.fields import one_concept
from dyme_service.releases.repository import ReleaseRepository
from dyme_training.settings import TrainSettings

if TYPE_CHECKING:
    from dyme.judge.judge import Judge
    from dyme.models.family import ModelFamily


@dataclass(frozen=True)
class Import:
    hierarchy: Hierarchy
    adapters: tuple[Adapter, ...]
    """One that came with no manifest has no fingerprint yet."""

    @classmethod
    def read(cls, folder: Path, listed: Hierarchy, concept: str | None = None) -> "Import":
        """With nothing `listed`, each adapter's own account of its concept is taken."""
        if concept:
            node = one_concept("concept", listed, concept) if listed else Concept((concept,))
            adapters = [import_adapter(folder, Manifest(node.id, node.name, "", "imported"))]
        else:
            adapters = [import_adapter(config.parent) for config in sorted(folder.rglob(CONFIG))]
        if not adapters:
            raise DymeError(f"{folder} holds no {CONFIG}. Give a folder that peft or dyme saved.")
        manifests = [adapter.manifest for adapter in adapters]
        listed = listed or Hierarchy(
            Concept((*manifest.concept.split("/")[:-1], manifest.name)) for manifest in manifests
        )
        for manifest in manifests:
            if manifest.concept not in listed:
                raise DymeError(
                    f"{folder} holds an adapter for {manifest.concept}, which is not listed. "
                    "Give its list with --concepts, or name a listed concept with --concept."
                )
        return cls(listed, tuple(adapters))

    def publish(
        self,
        repository: ReleaseRepository,
        model: "ModelFamily",
        judge: "Judge | None",
        settings: TrainSettings,
    ) -> dict[str, Entry]:
        from dyme_training.trainer import Trainer

        fingerprint = model.facts.fingerprint
        adapters = [
            a
            if a.manifest.fingerprint
            else replace(a, manifest=replace(a.manifest, fingerprint=fingerprint))
            for a in self.adapters
        ]
        current = {release.fingerprint: release for release in repository.releases()}
        release = current.get(fingerprint, Release(fingerprint))
        trainer = Trainer(model, repository.store, judge, settings)
        entries: dict[str, Entry] = trainer.admit(self.hierarchy, release, adapters)
        repository.admit(fingerprint, entries)
        return entries
