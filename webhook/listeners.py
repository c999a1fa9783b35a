"""Listening sockets, and the uvicorn servers on them."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any

import uvicorn
from fastapi import FastAPI

# The API server closes idle connections after 90 s, and does not retry a call that meets one
# which we have just closed.
_KEEP_ALIVE_SECONDS = 120
# An idle TLS client that ignores the close would otherwise hold up the exit for 30 s.
_CLOSE_SECONDS = 3


class ListenError(OSError):
    """A port cannot be used."""


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything starts, so that a port in use is one clear line. "" is every address."""
    both_families = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both_families or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both_families)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise ListenError(f"cannot listen on {host}:{port}: {cause}") from None


class Server(uvicorn.Server):
    """A server that leaves signals to its owner, so that two can share a process."""

    def __init__(self, app: FastAPI, **options: Any) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_CLOSE_SECONDS,
                **options,
            )
        )

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
