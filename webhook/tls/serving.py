"""A TLS context whose certificate can be replaced while connections are open."""

import ssl
import tempfile
from pathlib import Path

from webhook.tls.issue import KeyPair


class CertificateError(ValueError):
    """The certificate and key cannot be served."""


class ServingCertificate:
    def __init__(self, pair: KeyPair) -> None:
        self.context = _context(pair)
        self.context.sni_callback = self._choose
        self._current = self.context

    def replace(self, pair: KeyPair) -> None:
        # Always a fresh context: loading a bad pair into the live one would break it.
        self._current = _context(pair)

    def _choose(
        self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _: object
    ) -> None:
        connection.context = self._current


def _context(pair: KeyPair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # The ssl module loads keys from files only.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pair.pem")
        path.write_bytes(pair.certificate + b"\n" + pair.key)
        try:
            context.load_cert_chain(path, password=b"")
        except ssl.SSLError as error:
            mismatch = error.reason == "KEY_VALUES_MISMATCH"
            cause = (
                "the key is not the certificate's" if mismatch else "not a PEM certificate and key"
            )
            raise CertificateError(cause) from None
    return context
