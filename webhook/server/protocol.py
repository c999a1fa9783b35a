"""AdmissionReview, version `admission.k8s.io/v1`, on the wire."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from policies.core.text import quoted
from webhook.patch import Operation

_API_VERSION = "admission.k8s.io/v1"
_POD_KIND = {"group": "", "version": "v1", "kind": "Pod"}


class NotAReviewError(ValueError):
    """The body cannot be answered, since it is no AdmissionReview."""


class Review(NamedTuple):
    uid: str
    operation: str
    # Whether it is about a pod itself, and not another kind or a subresource.
    is_pod: bool
    namespace: str
    pod: Any
    old_pod: Any
    dry_run: bool


class Answer(NamedTuple):
    """podfit never denies, so an answer has no way to."""

    patch: Sequence[Operation] = ()
    warnings: Sequence[str] = ()


def parse_review(body: bytes) -> Review:
    try:
        envelope = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise NotAReviewError(f"the body is not JSON: {error}") from None
    if not isinstance(envelope, dict) or envelope.get("kind") != "AdmissionReview":
        raise NotAReviewError("the body is not an object of kind AdmissionReview")
    if (version := envelope.get("apiVersion")) != _API_VERSION:
        raise NotAReviewError(f"apiVersion is {quoted(version)}, not {_API_VERSION}")
    request = envelope.get("request")
    if not isinstance(request, dict):
        raise NotAReviewError("the AdmissionReview has no request")
    uid = request.get("uid")
    if not uid or not isinstance(uid, str):
        raise NotAReviewError("the request has no uid")
    return Review(
        uid=uid,
        operation=str(request.get("operation")),
        is_pod=request.get("kind") == _POD_KIND and not request.get("subResource"),
        namespace=str(request.get("namespace") or ""),
        pod=request.get("object"),
        old_pod=request.get("oldObject"),
        dry_run=request.get("dryRun") is True,
    )


def render_answer(review: Review, answer: Answer) -> bytes:
    response: dict[str, object] = {"uid": review.uid, "allowed": True}
    if answer.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = base64.b64encode(orjson.dumps(answer.patch)).decode()
    if answer.warnings:
        response["warnings"] = answer.warnings
    return orjson.dumps(
        {"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response}
    )
