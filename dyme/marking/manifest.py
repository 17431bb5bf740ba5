"""Signs and reads C2PA manifests. The only network request is to the timestamp authority."""

import io
import json
import re
from typing import Any

import c2pa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import Certificate

from dyme.marking.signer import CannotSign, Signer
from dyme.marking.stamp import RECEIPT_ID, RECEIPT_URN, Mark, Stamp, dyme_version

_SETTINGS: dict[str, Any] = {
    "core": {
        "allowed_network_hosts": [],
        "decode_identity_assertions": False,
        "max_decompressed_manifest_size_in_mb": 4,
    },
    "verify": {
        "remote_manifest_fetch": False,
        "ocsp_fetch": False,
        "verify_after_sign": True,
        "verify_timestamp_trust": False,  # dyme has no list of authorities, so it takes any.
    },
    "builder": {"thumbnail": {"enabled": False}},
}
"""An upload can name a remote manifest, an OCSP responder or a did:web host. None is contacted."""
_SIGNATURES: dict[str, Any] = {"Trusted": "ours", "Valid": "other"}


def signed(file: bytes, format: str, stamp: Stamp, signer: Signer, authority: str | None) -> bytes:
    """Embed a manifest that binds the stamp to every other byte of the file.

    The RFC 3161 service at `authority` attests the time, so that it outlives the certificate.
    """
    action = {
        "action": "c2pa.created",
        "digitalSourceType": stamp.source_type,
        "softwareAgent": {"name": stamp.system or "dyme"},
        **({"when": stamp.when} if stamp.when else {}),
        "parameters": {"org.dyme.receipt": stamp.guid},
    }
    manifest = {
        "claim_generator_info": [{"name": "dyme", "version": dyme_version()}],
        "assertions": [
            {"label": "c2pa.actions.v2", "data": {"actions": [action]}, "created": True}
        ],
    }
    out, info = io.BytesIO(), c2pa.C2paSignerInfo(signer.algorithm, *signer.pem, authority)
    try:
        with (
            c2pa.Context.from_dict(_SETTINGS) as context,
            c2pa.Signer.from_info(info) as native,
            c2pa.Builder(manifest, context=context) as builder,
        ):
            builder.sign(native, f"image/{format}", io.BytesIO(file), out)
    except c2pa.C2paError as error:
        answer = "an RFC 3161 answer from --timestamp-authority, and " if authority else ""
        raise CannotSign(
            f"C2PA cannot sign ({error}). It needs {answer}an unexpired --sign-certificate with "
            "CA:FALSE, the key usage digitalSignature, and an extended key usage such as "
            "emailProtection."
        ) from error
    return out.getvalue()


def read(file: bytes, ours: Certificate | None) -> Mark | None:
    """Read a file's manifests, with those of its ingredients. None if it has none to be read."""
    allowed = ours and {"allowed_list": ours.public_bytes(Encoding.PEM).decode()}
    anchors = [{"trust_kind": "manifest", "trust_anchors": "", **allowed}] if allowed else []
    try:
        with (
            c2pa.Context.from_dict(_SETTINGS | {"trust": {"anchors": anchors}}) as context,
            c2pa.Reader(io.BytesIO(file), context=context) as reader,
        ):
            text = json.dumps([reader.get_active_manifest(), reader.json()])
            signature = _SIGNATURES.get(reader.get_validation_state(), "invalid")
    except c2pa.C2paError:
        return None
    patterns = f"{RECEIPT_URN}({RECEIPT_ID})", "/digitalsourcetype/([A-Za-z]{1,64})"
    found = (re.search(pattern, text) for pattern in patterns)
    receipt, source_type = (match[1] if match else None for match in found)
    return Mark(kind="c2pa", receipt=receipt, source_type=source_type, signature=signature)
