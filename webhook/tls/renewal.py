"""What podfit's own Secret and caBundle should hold, given what they hold now."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding

from webhook.tls.issue import KeyPair, load_key, new_authority, signed_by

AUTHORITY_LIFETIME = timedelta(days=3650)
LEAF_LIFETIME = timedelta(days=90)
_UNUSABLE = (
    ValueError,
    TypeError,
    InvalidSignature,
    UnsupportedAlgorithm,
    x509.ExtensionNotFound,
    x509.InvalidVersion,
)


class Chain(NamedTuple):
    authority: KeyPair
    leaf: KeyPair


def renewed(chain: Chain, host: str, now: datetime) -> Chain:
    """Replace whatever is missing, broken, for another host, or in the last third of its life."""
    authority, leaf = chain
    if not _can_sign(authority, now):
        authority = new_authority(AUTHORITY_LIFETIME)
    if not _can_serve(leaf, authority, host, now):
        leaf = signed_by(authority, [host], LEAF_LIFETIME)
    return Chain(authority, leaf)


def certificates_in(bundle: bytes) -> frozenset[x509.Certificate]:
    try:
        return frozenset(x509.load_pem_x509_certificates(bundle))
    except _UNUSABLE:
        return frozenset()


def bundle_of(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(sorted(each.public_bytes(Encoding.PEM) for each in certificates))


def _can_sign(authority: KeyPair, now: datetime) -> bool:
    try:
        extensions = _fresh(authority, now).extensions
        return extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except _UNUSABLE:
        return False


def _can_serve(leaf: KeyPair, authority: KeyPair, host: str, now: datetime) -> bool:
    try:
        certificate = _fresh(leaf, now)
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.certificate))
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return host in names.get_values_for_type(x509.DNSName)
    except _UNUSABLE:
        return False


def _fresh(pair: KeyPair, now: datetime) -> x509.Certificate:
    (certificate,) = x509.load_pem_x509_certificates(pair.certificate)
    if certificate.public_key() != load_key(pair.key).public_key():
        raise ValueError("the key is not the certificate's")
    # One that is not valid yet is kept, or replicas whose clocks differ would fight over it.
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if now > end - (end - start) / 3:
        raise ValueError("due for renewal")
    return certificate
