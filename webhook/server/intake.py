"""Request bodies, read within bounds on each and on all together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from fastapi import Request

from webhook.server.protocol import NotAReviewError, UnparsedError
from webhook.server.slow_lane import BUSY

# The API server takes 3 MiB from a client, and escaping `<` can make that six times as long.
MAX_BODY_BYTES = 20 * 2**20
# Twice a Tekton pod of 20 steps. Smaller bodies never wait, and are never turned away.
LARGE_BODY_BYTES = 2**18
_ALL_LARGE_BODIES_BYTES = 32 * 2**20
# Enough of a body to hold its uid.
_LEADING_BYTES = 1024


class TooLargeError(NotAReviewError):
    def __init__(self) -> None:
        super().__init__(f"the body is over {MAX_BODY_BYTES // 2**20} MiB")


class Intake:
    def __init__(self) -> None:
        self._large: dict[int, bytearray] = {}
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def body(self, request: Request, deadline: float) -> AsyncIterator[bytearray]:
        """Large ones take turns once they are whole, since parsing multiplies their size."""
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise TooLargeError
        body = bytearray()
        try:
            await self._read(request, body)
            async with self._turn(body, deadline) if id(body) in self._large else nullcontext():
                yield body
        finally:
            self._large.pop(id(body), None)

    async def _read(self, request: Request, body: bytearray) -> None:
        length = 0
        async for chunk in request.stream():
            if length == len(body):
                body += chunk
            length += len(chunk)
            if length > MAX_BODY_BYTES:
                raise TooLargeError
            if len(body) > LARGE_BODY_BYTES:
                self._make_room_or_cut(body)
        if length > len(body):
            raise UnparsedError(BUSY, body, "busy")

    def _make_room_or_cut(self, body: bytearray) -> None:
        self._large[id(body)] = body
        if sum(map(len, self._large.values())) > _ALL_LARGE_BODIES_BYTES:
            del self._large[id(body)], body[_LEADING_BYTES:]

    @asynccontextmanager
    async def _turn(self, body: bytearray, deadline: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._lock.acquire()
        except TimeoutError:
            raise UnparsedError(BUSY, body, "busy") from None
        try:
            yield
        finally:
            self._lock.release()
