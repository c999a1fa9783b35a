"""The HTTP application that answers reviews."""

import re
import time
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse

from webhook.server import metrics
from webhook.server.memory_bound import MemoryBound
from webhook.server.protocol import BodyError, parse_review, render_answer
from webhook.server.reviewer import Reviewer, left_as_written

_TIMEOUT_PARAMETER = re.compile(rb"timeout=([0-9]{1,2})s")
_DEFAULT_TIMEOUT_SECONDS = 3
# The rest of the API server's timeout is for sizing the pod and sending the answer.
_SHARE_FOR_WAITING = 0.6


def admission_app(reviewer: Reviewer, answers_at: Callable[[str], Awaitable[bool]]) -> FastAPI:
    bound = MemoryBound()

    async def mutate(request: Request) -> Response:
        asked = _TIMEOUT_PARAMETER.search(request.scope["query_string"])
        timeout = int(asked[1]) if asked else _DEFAULT_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout * _SHARE_FOR_WAITING
        try:
            if not await answers_at(request.scope["path"]):
                raise BodyError("podfit answers no reviews at this path", status=404)
            async with bound.body(request, deadline) as body:
                started, review = time.monotonic(), parse_review(body)
                content = render_answer(review.uid, await reviewer.answer(review, deadline))
            metrics.DURATION.observe(time.monotonic() - started)
        except BodyError as error:
            if not error.uid:
                metrics.BAD_REQUESTS.inc()
                return PlainTextResponse(f"{error}\n", error.status)
            reason = "busy" if error.status == 503 else "unreadable"
            content = render_answer(error.uid, left_as_written(reason, str(error)))
        return Response(content, media_type="application/json")

    # Telemetry, and FastAPI's handling of parameters, would each slow every review down.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    app.add_route("/mutate{secret:path}", mutate, methods=["POST"])
    return app
