"""Listening sockets, and the uvicorn servers on them."""

import asyncio
import contextlib
import math
import os
import socket
import time
from types import SimpleNamespace
from typing import Any

import uvicorn
from fastapi import FastAPI

from webhook.runtime.connection import (
    CROWDED_SECONDS,
    IDLE_SECONDS,
    REQUEST_SECONDS,
    LimitedConnection,
)
from webhook.runtime.errors import UserError

# A TLS connection holds about 0.4 MiB. Each API server keeps up to 25 open between bursts.
MAX_CONNECTIONS = 64
_RECEIVE_BUFFER_BYTES = 32 * 1024  # The TLS buffers grow to the size of the largest read.


class ListenError(UserError):
    """A port cannot be used."""


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything starts, so that a port in use is one clear line. "" is every address."""
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096, dualstack_ipv6=both)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise ListenError(f"cannot listen on {host}:{port}: {cause}") from None


class Server(uvicorn.Server):
    """Serves one socket, and leaves signals to its owner so that two servers can share a process.

    Clients beyond MAX_CONNECTIONS wait in the kernel's queue. uvicorn's own limit would accept
    them, which takes memory, and then answer 503, which loses their reviews.
    """

    capture_signals = contextlib.nullcontext  # type: ignore[assignment]

    def __init__(self, app: FastAPI, **options: Any) -> None:
        options |= dict.fromkeys(("access_log", "proxy_headers", "server_header"), False)
        # Without the second limit, an idle TLS client could hold up the exit for 30 s.
        options |= {"timeout_keep_alive": IDLE_SECONDS, "timeout_graceful_shutdown": 3}
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_config=None, **options))
        self._open: list[LimitedConnection] = []
        self._answers, self._answered_at = 0, -math.inf

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        (listener,) = sockets or []
        listener.setblocking(False)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        accepting = asyncio.create_task(self._accept(listener))
        # uvicorn makes these two calls when it shuts down.
        server: Any = SimpleNamespace(close=accepting.cancel, wait_closed=lambda: asyncio.sleep(0))
        self.servers, self.started = [server], True

    async def on_tick(self, counter: int) -> bool:
        if self._answers != self.server_state.total_requests:
            self._answers, self._answered_at = self.server_state.total_requests, time.monotonic()
        for each in self._open:
            if each.expires_at < each.loop.time():
                each.drop()
        return await super().on_tick(counter)

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
            except OSError:  # Such as too many open files, which may pass.
                await asyncio.sleep(0.1)
                continue
            await self._make_room()
            new = LimitedConnection(client, self.config, self.server_state, {})
            self._open.append(new)
            handshake = loop.connect_accepted_socket(lambda c=new: c, client, ssl=self.config.ssl)  # type: ignore[misc]
            # Fetching the error of a failed handshake keeps it out of the log.
            loop.create_task(handshake).add_done_callback(lambda t: t.cancelled() or t.exception())

    async def _make_room(self) -> None:
        """Wait until fewer than MAX_CONNECTIONS are open, dropping clients that are silent."""
        while True:
            self._open = [each for each in self._open if each.socket.fileno() >= 0]
            # A review goes on after its client has left, so reviews are counted too.
            if max(len(self._open), len(self.server_state.tasks)) < MAX_CONNECTIONS:
                return
            by_waiting = sorted(self._open, key=lambda each: each.yields_at)
            # Dropping a client can lose its review, so it is put off while answers can make room.
            answering = time.monotonic() < self._answered_at + CROWDED_SECONDS
            grace = REQUEST_SECONDS if answering else 0
            if by_waiting and by_waiting[0].yields_at + grace < by_waiting[0].loop.time():
                by_waiting[0].drop()
            elif by_waiting:
                # The busiest client is asked to reconnect after its next answer.
                by_waiting[-1].retire(within=0)
            await asyncio.sleep(0.002)
