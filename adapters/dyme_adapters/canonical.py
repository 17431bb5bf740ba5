"""Canonical JSON and SHA-256 digests, so that equal values get the same name."""

import hashlib
import json


def canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
