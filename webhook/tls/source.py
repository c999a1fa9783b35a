"""What all sources of a certificate share: a thread that refreshes it, a log and metrics."""

import logging
import math
import threading
import time

from prometheus_client import Gauge

from webhook.runtime.logs import fields
from webhook.tls.issue import KeyPair
from webhook.tls.serving import CertificateError, ServingCertificate

log = logging.getLogger(__name__)

OPEN_PATH = "/mutate"
# The time allowed for every API server to learn of a change to the webhook configuration.
PROPAGATION_SECONDS = 5
_REFRESH_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 4.0

_EXPIRY = Gauge(
    "podfit_certificate_expiry_timestamp_seconds", "When the certificate in use expires."
)
_CURRENT = Gauge(
    "podfit_certificate_current", "0 while the certificate cannot be reloaded, renewed or trusted."
)


class CertificateSource:
    """Serves one pair for ever, unless a subclass refreshes it."""

    def __init__(self, pair: KeyPair | None) -> None:
        self.serving = ServingCertificate(pair)
        self.error: str | None = None

    def start(self) -> None:
        _EXPIRY.set_function(lambda: at.timestamp() if (at := self.serving.expiry) else math.nan)
        _CURRENT.set_function(lambda: self.error is None)
        threading.Thread(target=self._run, name="certificate", daemon=True).start()

    def unready(self) -> list[str]:
        return [] if self.serving.pair else [f"certificate: {self.error or 'not trusted yet'}"]

    async def answers_at(self, path: str) -> bool:
        return path == OPEN_PATH

    def refresh(self) -> None:
        """Raises CertificateError, and then the pair in use stays."""

    def _serve(self, pair: KeyPair) -> None:
        if pair != self.serving.pair:
            self.serving.replace(pair)
            log.info("certificate loaded", extra=fields(expires=self.serving.expiry))

    def _run(self) -> None:
        delay = _REFRESH_SECONDS
        while True:
            time.sleep(delay)
            try:
                self.refresh()
                self.error, delay = None, _REFRESH_SECONDS
            except Exception as error:  # noqa: BLE001 - renewal must outlive any surprise
                self._note_failure(error)
                delay = min(delay * 2, _LONGEST_RETRY_SECONDS)

    def _note_failure(self, error: Exception) -> None:
        expected = isinstance(error, CertificateError)
        cause = str(error) if expected else type(error).__name__
        if cause != self.error:
            log.error(
                "cannot refresh the certificate", extra=fields(cause=cause), exc_info=not expected
            )
        self.error = cause
