"""The HTTP application that answers reviews."""

import asyncio
import logging
import re
import time
from contextlib import nullcontext

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.exceptions import HTTPException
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


def admission_app(reviewer: Reviewer) -> FastAPI:
    turn = asyncio.Lock()

    async def mutate(request: Request) -> Response:
        try:
            async with turn if _may_be_large(request) else nullcontext():
                content = await _answer(request, reviewer)
        except HTTPException:
            metrics.BAD_REQUESTS.inc()
            return PlainTextResponse(f"the body is over {MAX_BODY_BYTES // 2**20} MiB\n", 413)
        except (NotAReviewError, ClientDisconnect) as error:
            metrics.BAD_REQUESTS.inc()
            return PlainTextResponse(f"{error}\n", 400)
        return Response(content, media_type="application/json")

    app = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)
    # A plain route, since there are no parameters for FastAPI to resolve on every call.
    app.add_route("/mutate", mutate, methods=["POST"])
    return app


def _may_be_large(request: Request) -> bool:
    """A body that is announced as over the limit is never read, and so need not wait."""
    length = request.headers.get("content-length")
    return length is None or _LARGE_BODY_BYTES < int(length) <= MAX_BODY_BYTES


async def _answer(request: Request, reviewer: Reviewer) -> bytes:
    body = b"".join([chunk async for chunk in request.stream()])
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
