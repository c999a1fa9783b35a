"""Queries to Prometheus, or to a server with the same API, such as Thanos or Mimir."""

import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import urllib3

from policies.core.text import quoted, shortened
from webhook.cluster.prometheus_http import Endpoint, Reply
from webhook.cluster.prometheus_http import PrometheusError as PrometheusError
from webhook.cluster.prometheus_http import RefusedError as RefusedError

# In UTF-8. VictoriaMetrics refuses a longer query.
MAX_QUERY_BYTES = 16_384
# After decompression. An answer takes up to 20 times its size while it is parsed.
MAX_ANSWER_BYTES = 4 * 2**20

# With 504, a gateway has given up on a slow query.
_QUERY_AT_FAULT = (400, 413, 414, 422, 504)
_BUSY = (429, 503)
# The least pause before each further try, and the most for all the pauses of one query.
_PAUSES_SECONDS = (1.0, 2.0, 4.0, 8.0)
_PATIENCE_SECONDS = 60
# Remarks on the expression, which say nothing of missing data.
_ANNOTATION = re.compile(r"\bPromQL (info|warning): ")

# With `project_id` and `location`, Google tells clusters of one name apart.
_CLUSTER_LABELS = (
    *("cluster", "cluster_id", "cluster_name", "clusterName", "k8s_cluster", "k8s_cluster_name"),
    *("kube_cluster", "kube_cluster_name", "kubernetes_cluster", "project_id", "location"),
)
# Those of Mimir, Thanos and VictoriaMetrics. A tenant is usually a cluster, but may be a team.
_TENANT_LABELS = ("__tenant_id__", "tenant_id", "vm_account_id", "vm_project_id")
_VERDICT_SECONDS = 300

_PLAIN_LABEL = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SPECIAL_IN_A_PATTERN = re.compile(r"[\\.+*?()|\[\]{}^$]")


class Series(NamedTuple):
    labels: Mapping[str, str]
    # Unix time and value, oldest first. An instant vector has one. NaN and infinity are left out.
    points: list[tuple[float, float]]


class PartialAnswerError(PrometheusError):
    """The server could not reach all of its data. `series` holds what it did find."""

    def __init__(self, message: str, series: Sequence[Series] = ()) -> None:
        super().__init__(message)
        self.series = list(series)


class Prometheus:
    """A client for instant queries. Any thread may use it. Raises PrometheusError."""

    def __init__(
        self,
        url: str,
        token_file: Path | None = None,
        ca_file: Path | None = None,
        headers: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._endpoint = Endpoint(url, token_file, ca_file, headers or {})
        self.url = self._endpoint.url
        # To go first in every selector. It is empty, or ends with a comma.
        self.matchers = "".join(
            f"{name if _PLAIN_LABEL.fullmatch(name) else quote(name)}={quote(value)},"
            for name, value in (labels or {}).items()
        )
        # By metric, the clusters that it comes from, and until when that is believed.
        self._verdicts: dict[str, tuple[list[Mapping[str, str]], float]] = {}

    def query(
        self, expression: str, at: float | None = None, max_bytes: int = MAX_ANSWER_BYTES
    ) -> list[Series]:
        """Evaluate PromQL at a Unix time, by default now. A busy server is waited for."""
        form = {"query": expression} | ({} if at is None else {"time": f"{at:.3f}"})
        pauses, waited = iter(_PAUSES_SECONDS), 0.0
        while True:
            reply = self._endpoint.post("/api/v1/query", form, max_bytes)
            answer = _parsed(reply)
            if reply.status == HTTPStatus.OK and answer.get("status") == "success":
                return self._result(answer)
            pause = max(next(pauses, math.inf), _retry_after(reply))
            waited += pause
            if (
                reply.status not in _BUSY
                or _is_refusal(reply, answer)
                or waited > _PATIENCE_SECONDS
            ):
                raise self._failure(reply, answer)
            self._endpoint.pause(pause)

    def require_one_cluster(self, metric_name: str) -> None:
        """Raise if the metric, under `matchers`, now comes from several clusters."""
        clusters, until = self._verdicts.get(metric_name, ([], -math.inf))
        if time.monotonic() >= until:
            clusters, is_whole = self._clusters(metric_name)
            if clusters and is_whole:
                self._verdicts[metric_name] = clusters, time.monotonic() + _VERDICT_SECONDS
        for name in (*_CLUSTER_LABELS, *_TENANT_LABELS):
            if len(values := sorted({each.get(name, "") for each in clusters})) > 1:
                raise PrometheusError(
                    f"Prometheus at {self.url} holds several clusters, as the label {name} has "
                    f"the values {shortened(', '.join(map(quoted, values)), 300)}; pick this "
                    f"cluster with --prometheus-label {name}=VALUE, or in the chart with "
                    "controller.prometheus.labels"
                )

    def close(self) -> None:
        """Make every query raise at once, including those that are under way."""
        self._endpoint.close()

    def _clusters(self, metric_name: str) -> tuple[list[Mapping[str, str]], bool]:
        """The labels of each cluster, and whether the server could reach all of its data."""
        # Whoever has picked a cluster may read it from several tenants.
        by = ", ".join(_CLUSTER_LABELS + (() if self.matchers else _TENANT_LABELS))
        # A large server may refuse to count everything, and every cluster has this namespace.
        for narrowed in ("", 'namespace="kube-system"'):
            expression = f"count by ({by}) ({metric_name}{{{self.matchers}{narrowed}}})"
            try:
                return [_cluster(each) for each in self.query(expression)], True
            except PartialAnswerError as error:
                return [_cluster(each) for each in error.series], False
            except RefusedError as error:
                refusal = error
        raise PrometheusError(f"cannot tell whether there are several clusters: {refusal}")

    def _result(self, answer: Mapping[str, Any]) -> list[Series]:
        try:
            series = [_series(each) for each in answer["data"]["result"] or ()]
            gaps = [each for each in answer.get("warnings") or () if not _ANNOTATION.search(each)]
        except (LookupError, TypeError, ValueError):
            raise PrometheusError(
                f"Prometheus at {self.url} answered with something other than a list of series"
            ) from None
        if gaps or answer.get("isPartial"):
            said = self._endpoint.shown("; ".join(gaps) or "some of its storage did not answer")
            message = f"Prometheus at {self.url} answered with only part of the data: {said}"
            raise PartialAnswerError(message, series)
        return series

    def _failure(self, reply: Reply, answer: Mapping[str, Any]) -> PrometheusError:
        if "errorType" in answer:
            said = f"{answer['errorType']}: {answer.get('error')}"
        elif "Location" in reply.headers:
            # The rest of a login page's address is long, and may hold a secret.
            said = "a redirect to " + re.sub(r"(?<=//)[^/]*@|[?#].*", "", reply.headers["Location"])
        else:
            said = reply.body.decode(errors="replace")
        said = self._endpoint.shown(said) or "no text"
        if reply.status == HTTPStatus.NOT_FOUND:
            said += "; give the part of its URL that comes before /api/v1 or /graph"
        kind = RefusedError if _is_refusal(reply, answer) else PrometheusError
        return kind(f"Prometheus at {self.url} answered with HTTP {reply.status}: {said}")


def quote(text: str) -> str:
    """A PromQL string that stands for exactly this text."""
    # Prometheus takes a literal U+FFFD for broken UTF-8.
    return orjson.dumps(text).decode().replace("\ufffd", r"\ufffd")


def escape(text: str) -> str:
    """A regular expression that matches exactly this text."""
    return _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", text)


def one_of(names: Iterable[str]) -> str:
    """A PromQL string for `=~` that matches exactly these names."""
    return quote("|".join(map(escape, sorted(set(names)))))


def _parsed(reply: Reply) -> Mapping[str, Any]:
    try:
        answer = orjson.loads(reply.body)
    except orjson.JSONDecodeError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _is_refusal(reply: Reply, answer: Mapping[str, Any]) -> bool:
    # Prometheus answers 503 to a query that has run out of time.
    return reply.status in _QUERY_AT_FAULT or answer.get("errorType") == "timeout"


def _retry_after(reply: Reply) -> float:
    try:
        return urllib3.Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


def _cluster(series: Series) -> Mapping[str, str]:
    """Outside Google's service, `location` is more likely to be a label of a node."""
    labels = series.labels
    return labels if "project_id" in labels else {**labels, "location": ""}


def _series(result: Mapping[str, Any]) -> Series:
    pairs = result["values"] if "values" in result else [result["value"]]
    points = ((float(time), float(value)) for time, value in pairs)
    return Series(dict(result["metric"]), [each for each in points if math.isfinite(each[1])])
