"""One client's connection, with the limits on time and memory that uvicorn does not set."""

import contextlib
import socket
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

IDLE_SECONDS = 120  # The API server reuses a connection for 90 s, and does not retry on a new one.
REQUEST_SECONDS = 10  # From a request's first byte to its last.
# How long a client may keep podfit waiting while others wait to connect. An overloaded API server
# can pause for over a second, and the chart gives a review 3 s.
CROWDED_SECONDS = 2
MAX_HEAD_BYTES, MAX_HEADERS = 64 * 1024, 100


class LimitedConnection(HttpToolsProtocol):
    """The server drops it at `expires_at`, or after `yields_at` if another client needs room."""

    def __init__(self, client: socket.socket, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.socket = client
        self._receiving, self._head_bytes = False, 0
        self._allow(IDLE_SECONDS)

    def _allow(self, seconds: float, if_crowded: float = CROWDED_SECONDS) -> None:
        self.expires_at, self.yields_at = self.loop.time() + seconds, self.loop.time() + if_crowded

    def drop(self) -> None:
        if self.transport:
            self.transport.abort()
        # There is no transport until the TLS handshake is over.
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def data_received(self, data: bytes) -> None:
        if not self._receiving:
            self._receiving = True
            self._allow(REQUEST_SECONDS)
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.drop()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= MAX_HEADERS:
            raise ValueError("too many headers")  # uvicorn answers 400.
        super().on_header(name, value)

    def on_message_begin(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            raise ValueError("a request was sent before the previous one was answered")
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._head_bytes -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving, self._head_bytes = False, 0
        self._allow(IDLE_SECONDS, if_crowded=REQUEST_SECONDS)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.yields_at = self.loop.time() + CROWDED_SECONDS
        super().on_response_complete()
