"""The HTTP application that answers reviews."""

import asyncio
import logging
import re
import time
from contextlib import nullcontext

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from policies.core.warnings import as_warnings
from webhook.logs import fields
from webhook.server import metrics
from webhook.server.protocol import (
    Answer,
    NotAReviewError,
    TooComplexError,
    parse_review,
    render_answer,
)
from webhook.server.reviewer import Reviewer

log = logging.getLogger(__name__)

# The API server takes 3 MiB from a client, and escaping `<` can make that six times as long.
MAX_BODY_BYTES = 20 * 2**20
# Larger bodies take turns, so that memory does not grow with their number.
_LARGE_BODY_BYTES = 2**20
_TIMEOUT_PARAMETER = re.compile(rb"timeout=([0-9]{1,2})s")
_DEFAULT_TIMEOUT_SECONDS = 3
# The rest is for sizing the pod and sending the answer.
_SHARE_FOR_LIVE_READS = 0.6


class _TooLargeError(NotAReviewError):
    def __init__(self) -> None:
        super().__init__(f"the body is over {MAX_BODY_BYTES // 2**20} MiB")


def admission_app(reviewer: Reviewer) -> FastAPI:
    turn = asyncio.Lock()

    async def mutate(request: Request) -> Response:
        try:
            async with turn if _may_be_large(request) else nullcontext():
                content = await _answer(await _read(request), request, reviewer)
        except (NotAReviewError, ClientDisconnect) as error:
            metrics.BAD_REQUESTS.inc()
            status = 413 if isinstance(error, _TooLargeError) else 400
            return PlainTextResponse(f"{error}\n", status)
        return Response(content, media_type="application/json")

    # FastAPI's own body limit and its search for telemetry would add a twentieth to a review.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    # A plain route, since there are no parameters for FastAPI to resolve on every call.
    app.add_route("/mutate", mutate, methods=["POST"])
    return app


def _may_be_large(request: Request) -> bool:
    """Raises at once for a body that is announced as over the limit."""
    if (length := request.headers.get("content-length")) is None:
        return True
    if int(length) > MAX_BODY_BYTES:
        raise _TooLargeError
    return int(length) > _LARGE_BODY_BYTES


async def _read(request: Request) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise _TooLargeError
    return body


async def _answer(body: bytearray, request: Request, reviewer: Reviewer) -> bytes:
    started = time.monotonic()
    try:
        review = parse_review(body)
    except TooComplexError as error:
        if error.review is None:
            raise
        metrics.count_skip("unreadable")
        log.warning("pod left as written", extra=fields(cause=str(error)))
        warnings = as_warnings([f"the pod is left as written, as {error}"])
        return render_answer(error.review, Answer(warnings=warnings))
    asked = _TIMEOUT_PARAMETER.search(request.scope["query_string"])
    timeout = int(asked[1]) if asked else _DEFAULT_TIMEOUT_SECONDS
    answer = await reviewer.answer(review, started + timeout * _SHARE_FOR_LIVE_READS)
    content = render_answer(review, answer)
    metrics.DURATION.observe(time.monotonic() - started)
    return content
