"""Validates KEDA's objects against models that are generated from its CRDs."""

import sys
from pathlib import Path

import yaml
from cloudcoil.models.keda import v1alpha1

if __name__ == "__main__":
    for manifest in yaml.safe_load_all(Path(sys.argv[1]).read_text()):
        getattr(v1alpha1, manifest["kind"]).model_validate(manifest, extra="forbid")
        print(f"{manifest['kind']} {manifest['metadata']['name']} is valid.")
