"""A TLS context whose certificate can be replaced while connections are open."""

import ssl
import tempfile
from datetime import datetime
from pathlib import Path

from cryptography import x509

from webhook.runtime.errors import UserError
from webhook.tls.issue import KeyPair

_NOT_PEM = "not a PEM certificate and unencrypted key"


class CertificateError(UserError, ValueError):
    """The certificate and key cannot be served."""


class ServingCertificate:
    """Until it has a pair, handshakes fail."""

    def __init__(self, pair: KeyPair | None = None) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.sni_callback = self._choose
        self._current = self.context
        self.pair: KeyPair | None = None
        self.expiry: datetime | None = None
        if pair:
            self.replace(pair)

    def replace(self, pair: KeyPair) -> None:
        try:
            expiry = x509.load_pem_x509_certificates(pair.certificate)[0].not_valid_after_utc
        except (ValueError, x509.InvalidVersion):
            raise CertificateError(_NOT_PEM) from None
        # Always a fresh context: loading a bad pair into the live one would break it.
        self._current, self.pair, self.expiry = _context(pair), pair, expiry

    def _choose(
        self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _: object
    ) -> None:
        connection.context = self._current


def _context(pair: KeyPair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # The ssl module loads keys from files only.
        with tempfile.TemporaryDirectory() as directory:
            certificate, key = Path(directory, "certificate"), Path(directory, "key")
            certificate.write_bytes(pair.certificate)
            key.write_bytes(pair.key)
            context.load_cert_chain(certificate, key, password=b"")
    except ssl.SSLError as error:
        mismatch = error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
        cause = "the key is not the certificate's" if mismatch else _NOT_PEM
        raise CertificateError(cause) from None
    except OSError as error:
        raise CertificateError(f"a writable temporary directory is needed: {error}") from None
    return context
