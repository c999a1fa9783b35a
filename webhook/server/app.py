"""The HTTP application that answers reviews."""

import re
import time

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from webhook.server import metrics
from webhook.server.intake import Intake, TooLargeError
from webhook.server.protocol import NotAReviewError, UnparsedError, parse_review, render_answer
from webhook.server.reviewer import Reviewer, left_as_written

_TIMEOUT_PARAMETER = re.compile(rb"timeout=([0-9]{1,2})s")
_DEFAULT_TIMEOUT_SECONDS = 3
# The rest is for sizing the pod and sending the answer.
_SHARE_FOR_WAITING = 0.6


def admission_app(reviewer: Reviewer) -> FastAPI:
    intake = Intake()

    async def mutate(request: Request) -> Response:
        try:
            content = await _answer(request, intake, reviewer)
        except (NotAReviewError, ClientDisconnect) as error:
            metrics.BAD_REQUESTS.inc()
            status = 413 if isinstance(error, TooLargeError) else 400
            return PlainTextResponse(f"{error}\n", status)
        return Response(content, media_type="application/json")

    # FastAPI's own body limit and its search for telemetry would add a twentieth to a review.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    # A plain route, since there are no parameters for FastAPI to resolve on every call.
    app.add_route("/mutate", mutate, methods=["POST"])
    return app


async def _answer(request: Request, intake: Intake, reviewer: Reviewer) -> bytes:
    asked = _TIMEOUT_PARAMETER.search(request.scope["query_string"])
    timeout = int(asked[1]) if asked else _DEFAULT_TIMEOUT_SECONDS
    deadline = time.monotonic() + timeout * _SHARE_FOR_WAITING
    try:
        async with intake.body(request, deadline) as body:
            started = time.monotonic()
            review = parse_review(body)
            content = render_answer(review, await reviewer.answer(review, deadline))
    except UnparsedError as error:
        if error.review is None:
            raise
        return render_answer(error.review, left_as_written(error.reason, str(error)))
    metrics.DURATION.observe(time.monotonic() - started)
    return content
