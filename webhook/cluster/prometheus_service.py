"""A Prometheus in the cluster: found by its Service's labels, and asked through the API server."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError, Object
from webhook.cluster.prometheus import Prometheus
from webhook.cluster.prometheus_http import (
    DEADLINE_SECONDS,
    Endpoint,
    PrometheusError,
    RefusedError,
    Reply,
)
from webhook.cluster.reader import read_all

# Thanos comes first, since the Prometheus behind it may keep only hours.
_SELECTORS = (
    "app.kubernetes.io/name=thanos-query",
    "app.kubernetes.io/name=thanos,app.kubernetes.io/component=query",
    "app in (kube-prometheus-stack-prometheus,rancher-monitoring-prometheus,prometheus-server)",
    "app.kubernetes.io/name=prometheus",
    "app=prometheus",
    "operated-prometheus=true",
    "app.kubernetes.io/name in (vmsingle,victoria-metrics-single)",
)
_PORT_NAMES = ("http-web", "web", "http")
_MOST_TRIED = 5


def find_prometheus(api: Api, metric: str) -> Prometheus | None:
    """The first that has the metric. Raises PrometheusError if some are found, and none answers."""
    failure = None
    for namespace, name, port in list(dict.fromkeys(_services(api)))[:_MOST_TRIED]:
        prometheus = _ProxiedPrometheus(api, namespace, name, port)
        try:
            if prometheus.query(f"count({metric})"):
                return prometheus
        except PrometheusError as error:
            failure = failure or PrometheusError(
                f"{error}; to go round the API server, run `kubectl port-forward -n {namespace} "
                f"service/{name} 9090:{port}` and add --prometheus http://localhost:9090"
            )
    if failure:
        raise failure
    return None


def _services(api: Api) -> Iterator[tuple[str, str, int]]:
    try:
        for selector in _SELECTORS:
            for service in read_all(api, "/api/v1/services", selector):
                if port := _port(service):
                    yield service["metadata"]["namespace"], service["metadata"]["name"], port
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise


def _port(service: Object) -> int | None:
    ports = service["spec"].get("ports") or []
    named = (each for name in _PORT_NAMES for each in ports if each.get("name") == name)
    return next((each["port"] for each in (*named, *ports)), None)


class _ProxyEndpoint(Endpoint):
    def __init__(self, api: Api, namespace: str, name: str, port: int) -> None:
        super().__init__(f"http://{name}.{namespace}.svc:{port}", None, None, {})
        self._api = api
        self._proxy = f"/api/v1/namespaces/{quote(namespace)}/services/{quote(name)}:{port}/proxy"

    def _exchange(self, path: str, form: Mapping[str, str], max_bytes: int) -> Reply:
        """With GET, which a role that only reads may allow."""
        try:
            body = self._api.read(self._proxy + path, form, DEADLINE_SECONDS, max_bytes + 1)
        except ApiError as error:
            # The proxy's 503 means that the Service has no pod, which is not worth waiting for.
            if error.status in (None, HTTPStatus.SERVICE_UNAVAILABLE):
                raise PrometheusError(f"no answer from Prometheus at {self.url}: {error}") from None
            return Reply(error.status or 0, {}, str(error).encode())
        if len(body) > max_bytes:
            raise RefusedError(f"Prometheus at {self.url} answered with over {max_bytes >> 20} MiB")
        return Reply(HTTPStatus.OK, {}, body)


class _ProxiedPrometheus(Prometheus):
    def __init__(self, api: Api, namespace: str, name: str, port: int) -> None:
        endpoint = _ProxyEndpoint(api, namespace, name, port)
        super().__init__(endpoint.url)
        self._endpoint = endpoint
