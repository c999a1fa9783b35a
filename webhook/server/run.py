"""The life of the `podfit serve` process."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from dataclasses import dataclass

from webhook.cluster.source import Source
from webhook.config.file import ConfigFile
from webhook.runtime.admin import admin_app
from webhook.runtime.listeners import Server
from webhook.runtime.logs import fields
from webhook.server import metrics
from webhook.server.app import admission_app
from webhook.server.reviewer import Reviewer
from webhook.tls.source import CertificateSource

log = logging.getLogger(__name__)
_RELOAD_SECONDS = 0.5


def tune_for_latency() -> None:
    """Set the interpreter up for quick reviews. Call this once everything is imported."""
    gc.collect()
    gc.freeze()  # Modules are never freed, and scanning them is most of a collection's pause.
    gc.set_threshold(50_000)  # At the default of 700, each Tekton pod would start several.
    sys.setswitchinterval(0.0002)  # By default, a cache thread can hold up a review for 5 ms.


@dataclass
class Webhook:
    """Answers reviews on one port, and probes on another, until SIGTERM."""

    config: ConfigFile
    source: Source
    certificate: CertificateSource
    admission_socket: socket.socket
    admin_socket: socket.socket
    shutdown_delay: int = 0

    def run(self) -> None:
        admission = Server(
            admission_app(Reviewer(self.config, self.source), self.certificate.answers_at),
            ssl_context_factory=lambda _config, _default: self.certificate.serving.context,
            # Keeps answering after SIGTERM, and asks the API server to connect elsewhere.
            timeout_lame_duck=self.shutdown_delay,
        )
        tune_for_latency()
        with asyncio.Runner(loop_factory=admission.config.get_loop_factory()) as runner:
            runner.run(self._serve(admission))

    async def _serve(self, admission: Server) -> None:
        def unready() -> list[str]:
            causes = [*self.source.unready(), *self.certificate.unready()]
            return ["shutting down"] if admission.should_exit else causes

        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, admission.handle_exit)
        metrics.CONFIG_VALID.set_function(lambda: self.config.error is None)
        self.source.start()
        self.certificate.start()
        admin = Server(admin_app(unready))
        port, admin_port = (s.getsockname()[1] for s in (self.admission_socket, self.admin_socket))
        log.info("serving", extra=fields(port=port, admin_port=admin_port))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(admin.serve([self.admin_socket]))
            reloading = tasks.create_task(self._keep_reloading())
            await admission.serve([self.admission_socket])
            reloading.cancel()
            admin.should_exit = True
        log.info("stopped")

    async def _keep_reloading(self) -> None:
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            await asyncio.to_thread(self.config.reload)
