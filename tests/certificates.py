"""Test certificates that C2PA accepts, issued by an authority made for the occasion."""

import io
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Issued:
    certificate: Path
    key: Path
    authority: str


def issue(folder, key=None, days=30, as_authority=False, password=None, ocsp=None):
    """Write a signing certificate and its key into `folder`."""
    root_key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    key = key or ec.generate_private_key(ec.SECP256R1())

    def certificate(name, own, issuer, issuer_key, *extensions):
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string(f"CN={issuer},O=Test"),
            x509.Name.from_rfc4514_string(f"CN={name},O=Test"),
            own.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + timedelta(days=days),
        )
        authority = name == "root" or as_authority
        for extension in (
            x509.BasicConstraints(authority, None),
            x509.KeyUsage(not authority, *[False] * 4, authority, *[False] * 3),
            x509.SubjectKeyIdentifier.from_public_key(own.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, False)
        return builder.sign(issuer_key, hashes.SHA256()).public_bytes(PEM)

    more = [x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION])]
    if ocsp:
        responder = x509.AuthorityInformationAccessOID.OCSP, x509.UniformResourceIdentifier(ocsp)
        more.append(x509.AuthorityInformationAccess([x509.AccessDescription(*responder)]))
    root = certificate("root", root_key, "root", root_key)
    leaf = certificate("signer", key, "root", root_key, *more)
    lock = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    folder.mkdir(exist_ok=True)
    issued = Issued(folder / "chain.pem", folder / "key.pem", root.decode())
    issued.certificate.write_bytes(leaf + root)
    issued.key.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock))
    return issued


def validated(file, issued, clock=""):
    """What c2pa's own reader says of a file, if it trusts the authority: a state and a manifest."""
    offline = {"remote_manifest_fetch": False, "ocsp_fetch": False}
    trusted = {"manifest": issued.authority, "tsa": clock}
    anchors = [{"trust_kind": kind, "trust_anchors": pem} for kind, pem in trusted.items() if pem]
    settings = {"trust": {"anchors": anchors}, "verify": offline}
    with (
        c2pa.Context.from_dict(settings) as context,
        c2pa.Reader(io.BytesIO(file), context=context) as reader,
    ):
        return reader.get_validation_state(), reader.get_active_manifest()
