"""The operator's certificate and key, and the signatures of documents that are made with them."""

import base64
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

from dyme_adapters.errors import DymeError

_PEM = serialization.Encoding.PEM
_ECDSA = ec.ECDSA(hashes.SHA256())
_PSS = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.DIGEST_LENGTH)
_CURVES = {"secp256r1": "es256", "secp384r1": "es384", "secp521r1": "es512"}


class CannotSign(DymeError):
    """C2PA refuses the certificate, which may have expired, or the timestamp authority is down."""


@dataclass(frozen=True)
class Signer:
    """A certificate chain, with the signing certificate first, and that certificate's key."""

    chain: tuple[x509.Certificate, ...]
    key: Any = field(repr=False)

    @classmethod
    def load(cls, certificate: Path | None, key: Path | None) -> "Signer | None":
        """Read the two PEM files, or raise the reason why they cannot sign. None if neither."""
        if not (certificate or key):
            return None
        if not (certificate and key):
            raise DymeError("Give both --sign-certificate and --sign-key, or neither.")
        chain = read_chain(certificate)
        try:
            private = serialization.load_pem_private_key(_read(key), None)
        except TypeError:
            raise DymeError(f"The key {key} has a password. Give it unencrypted.") from None
        except (ValueError, UnsupportedAlgorithm):
            raise DymeError(f"{key} holds no private key in PEM form.") from None
        if private.public_key() != chain[0].public_key():
            raise DymeError(
                f"The key {key} does not belong to the first certificate in {certificate}. "
                "Put the signing certificate first, and its issuers after it."
            )
        start, end = chain[0].not_valid_before_utc, chain[0].not_valid_after_utc
        if not start <= datetime.now(UTC) <= end:
            period = f"from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
            raise DymeError(f"The certificate {certificate} is valid only {period}.")
        _scheme(chain[0])
        return cls(chain, private)

    @property
    def algorithm(self) -> str:
        """C2PA's name for the algorithm that suits the key."""
        return _scheme(self.chain[0])[0]

    @property
    def pem(self) -> tuple[bytes, bytes]:
        """The chain and the key, in the form that the C2PA library reads."""
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        chain = b"".join(certificate.public_bytes(_PEM) for certificate in self.chain)
        return chain, self.key.private_bytes(_PEM, *form)

    def sign(self, document: bytes) -> str:
        """Sign a document, and give the signature in base64."""
        return base64.b64encode(self.key.sign(document, *_scheme(self.chain[0])[1])).decode()


def is_signed(document: bytes, signature: str, certificate: x509.Certificate) -> bool:
    """Whether `Signer.sign` made this signature of this document with the certificate's key."""
    key: Any = certificate.public_key()
    try:
        key.verify(base64.b64decode(signature, validate=True), document, *_scheme(certificate)[1])
    except (InvalidSignature, ValueError):
        return False
    return True


def read_chain(file: Path) -> tuple[x509.Certificate, ...]:
    try:
        return tuple(x509.load_pem_x509_certificates(_read(file)))
    except ValueError:
        raise DymeError(f"{file} holds no certificate in PEM form.") from None


def _read(file: Path) -> bytes:
    try:
        return file.expanduser().read_bytes()
    except OSError as error:
        raise DymeError(f"{file} cannot be read: {error.strerror}.") from None


def _scheme(certificate: x509.Certificate) -> tuple[str, tuple[Any, ...]]:
    """C2PA's name for a key's algorithm, and the arguments with which it signs a document."""
    match certificate.public_key():
        case ec.EllipticCurvePublicKey(curve=curve) if curve.name in _CURVES:
            return _CURVES[curve.name], (_ECDSA,)
        case rsa.RSAPublicKey(key_size=bits) if bits >= 2048:
            return "ps256", (_PSS, hashes.SHA256())
        case ed25519.Ed25519PublicKey():
            return "ed25519", ()
    raise DymeError(
        "The certificate's key must be P-256, P-384, P-521, Ed25519, or RSA of 2,048 bits or more."
    )
