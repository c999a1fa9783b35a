"""The Kubernetes API as plain JSON.

The `kubernetes` package is used for credentials and transport only. Its typed models refuse
objects that the API server accepts, and its informer neither backs off nor notices silence.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import orjson
import urllib3
import yaml
from kubernetes import config as kube_config
from kubernetes.client import ApiClient, ApiException, Configuration
from kubernetes.config.incluster_config import SERVICE_TOKEN_FILENAME

from webhook.cluster.deep_json import parse_answer

Object = dict[str, Any]
Query = Mapping[str, str | int]

_CONNECT_SECONDS = 3.0
_READ_SECONDS = 30.0
# Small enough that parsing one page does not hold up a review.
PAGE_SIZE = 100
_LONGEST_RETRY_AFTER_SECONDS = 60
# Reading credentials may run a plugin, which a stream of 401s must not do at its own pace.
_RELOAD_SECONDS = 1.0
# Enough for every watch and every live read at once.
_CONNECTIONS_KEPT = 32
_TRIES_PER_PAGE = 3
_PASSING_REFUSALS = (429, 500, 502, 503, 504)


class ApiError(Exception):
    """A call failed. `status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        # The seconds for which an overloaded server has asked to be left alone.
        self.retry_after = retry_after


class KubeconfigError(ValueError):
    """There are no usable credentials."""


class Api:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        """Use the given kubeconfig, else $KUBECONFIG, else the pod's own account, else ~/.kube."""
        self._credentials = kubeconfig or os.environ.get("KUBECONFIG"), context
        self._client = _client(*self._credentials)
        self._next_reload = 0.0

    @property
    def namespace(self) -> str:
        """The namespace that kubectl would assume."""
        kubeconfig, context = self._credentials
        if _in_cluster(kubeconfig):
            return Path(SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
        loader = kube_config.kube_config.KubeConfigMerger(
            kubeconfig or kube_config.KUBE_CONFIG_DEFAULT_LOCATION
        )
        chosen = loader.config["contexts"].get_with_name(
            context or loader.config["current-context"]
        )
        return str(chosen["context"].safe_get("namespace") or "default")

    def get(self, path: str, query: Query | None = None, timeout: float = _READ_SECONDS) -> Object:
        return self.request("GET", path, query, timeout=timeout)

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        content_type: str = "application/json",
        timeout: float = _READ_SECONDS,
    ) -> Object:
        with self._response(method, path, query, timeout, body, content_type) as response:
            return parse_answer(response.data)

    def pages(self, path: str, query: Query | None = None) -> Iterator[Object]:
        """A collection, page by page. All pages are of one resource version."""
        query = {"limit": PAGE_SIZE, **(query or {})}
        page = self.get(path, query)
        while token := page["metadata"].get("continue"):
            yield page
            page = self._later_page(path, {**query, "continue": token})
        yield page

    def _later_page(self, path: str, query: Query) -> Object:
        """A long list would never end if one refusal in hundreds sent it back to its start."""
        for _ in range(_TRIES_PER_PAGE - 1):
            try:
                return self.get(path, query)
            except ApiError as error:
                if error.status not in _PASSING_REFUSALS:
                    raise
                time.sleep(error.retry_after or 1)
        return self.get(path, query)

    @contextmanager
    def watch(
        self, path: str, version: str, seconds: int, query: Query | None = None
    ) -> Iterator[Iterator[Object]]:
        """Events after `version`, for `seconds`. Silence for longer means a dead connection."""
        query = {
            **(query or {}),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": seconds,
        }
        not_before = time.monotonic() + seconds * 0.9
        with self._response("GET", path, query, seconds + _CONNECT_SECONDS) as response:
            yield _events(response, not_before)

    @contextmanager
    def _response(
        self,
        method: str,
        path: str,
        query: Query | None,
        timeout: float,
        body: object = None,
        content_type: str = "application/json",
    ) -> Iterator[urllib3.HTTPResponse]:
        client = self._client
        try:
            _, url, headers, _, _ = client.param_serialize(
                method,
                path,
                query_params=list((query or {}).items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                auth_settings=["BearerToken"],
            )
            timeouts = (min(_CONNECT_SECONDS, timeout), timeout)
            response = client.call_api(method, url, headers, body, None, timeouts).response
            try:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._reload_credentials()
                if response.status >= HTTPStatus.BAD_REQUEST:
                    raise ApiError(_failure_message(response), response.status, _pause(response))
                yield response
            finally:
                # After a full read this is a no-op; otherwise it keeps the rest out of the pool.
                response.close()
                response.release_conn()
        except (
            urllib3.exceptions.HTTPError,
            ApiException,
            OSError,
            orjson.JSONDecodeError,
        ) as error:
            # What silenced one connection has silenced the idle ones, and each would cost a wait.
            client.rest_client.pool_manager.clear()
            raise ApiError(f"no usable answer from the API server: {error}") from None

    def _reload_credentials(self) -> None:
        """The library reads a kubeconfig's token once, and a pod's only every minute."""
        if (now := time.monotonic()) >= self._next_reload:
            self._next_reload = now + _RELOAD_SECONDS
            with suppress(KubeconfigError):
                self._client = _client(*self._credentials)


def _in_cluster(kubeconfig: str | None) -> bool:
    return not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ


def _client(kubeconfig: str | None, context: str | None) -> ApiClient:
    configuration = Configuration(
        retries=urllib3.Retry(False), connection_pool_maxsize=_CONNECTIONS_KEPT
    )
    configuration.keep_alive = True
    try:
        if _in_cluster(kubeconfig):
            kube_config.load_incluster_config(configuration)
        else:
            kube_config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
    except Exception as error:  # noqa: BLE001 - the library trips over files of another shape
        cause = _why_unusable(error)
        raise KubeconfigError(
            f"cannot use {kubeconfig or 'the default kubeconfig'}: {cause}"
        ) from None
    # Once set, it is not looked up in the environment again, which takes a third of each call.
    configuration.proxy = configuration.proxy
    return ApiClient(configuration)


def _why_unusable(error: Exception) -> str:
    match error:
        # Its message would quote the file, credentials and all.
        case yaml.YAMLError() | UnicodeError():
            return "it is not YAML"
        case TypeError() | AttributeError() | LookupError():
            return "it is not a kubeconfig"
        case OSError(strerror=str(cause)):
            return cause
        case kube_config.ConfigException() if "No configuration found" in str(error):
            return "there is no such file"
    # So would the rest of this one.
    return str(error).partition("/{")[0]


def _events(response: urllib3.HTTPResponse, not_before: float) -> Iterator[Object]:
    for event in map(parse_answer, response):
        if event["type"] == "ERROR":
            raise ApiError(event["object"].get("message", ""), event["object"].get("code"))
        yield event
    if time.monotonic() < not_before:
        raise ApiError("the watch ended early")


def _pause(response: urllib3.HTTPResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0


def _failure_message(response: urllib3.HTTPResponse) -> str:
    try:
        return str(orjson.loads(response.data)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return f"HTTP {response.status} {response.reason}"
