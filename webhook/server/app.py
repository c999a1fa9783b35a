"""The HTTP application that answers reviews."""

import re
import time

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.requests import ClientDisconnect

from webhook.server import metrics
from webhook.server.protocol import NotAReviewError, parse_review, render_answer
from webhook.server.reviewer import Reviewer

# The API server takes 3 MiB from a client, and escaping `<` can make that six times as long.
MAX_BODY_BYTES = 20 * 2**20
_TIMEOUT_PARAMETER = re.compile(rb"timeout=([0-9]{1,2})s")
_DEFAULT_TIMEOUT_SECONDS = 3
# The rest is for sizing the pod and sending the answer.
_SHARE_FOR_LIVE_READS = 0.6


def admission_app(reviewer: Reviewer) -> FastAPI:
    async def mutate(request: Request) -> Response:
        try:
            body = await request.body()
            started = time.monotonic()
            review = parse_review(body)
        except (NotAReviewError, ClientDisconnect) as error:
            metrics.BAD_REQUESTS.inc()
            return PlainTextResponse(f"{error}\n", status_code=400)
        asked = _TIMEOUT_PARAMETER.search(request.scope["query_string"])
        timeout = int(asked[1]) if asked else _DEFAULT_TIMEOUT_SECONDS
        answer = await reviewer.answer(review, started + timeout * _SHARE_FOR_LIVE_READS)
        content = render_answer(review, answer)
        metrics.DURATION.observe(time.monotonic() - started)
        return Response(content, media_type="application/json")

    app = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)
    # A plain route, since there are no parameters for FastAPI to resolve on every call.
    app.add_route("/mutate", mutate, methods=["POST"])
    return app
