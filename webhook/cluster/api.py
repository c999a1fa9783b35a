"""The Kubernetes API as plain JSON.

The `kubernetes` package is used only to log in. Its typed models refuse objects that the API
server accepts, and its informer neither backs off nor notices silence.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from webhook.cluster.deep_json import parse_answer
from webhook.cluster.kubeconfig import Connection, connect
from webhook.cluster.kubeconfig import KubeconfigError as KubeconfigError
from webhook.runtime.errors import UserError

Object = dict[str, Any]
Query = Mapping[str, str | int]

_CONNECT_SECONDS = 3.0
_READ_SECONDS = 30.0
# Small enough that parsing one page does not hold up a review.
PAGE_SIZE = 100
# A page takes up to 20 times its size once it is parsed, and one object can have over 1 MiB.
_PAGE_BYTES = 4 * 2**20
_LONGEST_RETRY_AFTER_SECONDS = 60
# Logging in may run a plugin, so a stream of 401s must not cause a login each.
_SECONDS_BETWEEN_LOGINS = 1.0
# A long list would never end if one refused page in hundreds sent it back to its start.
_PAGE_RETRIES = 2
_PASSING_REFUSALS = (429, 500, 502, 503, 504)
# The Date header has whole seconds and takes time to arrive, so a smaller difference says nothing.
_SAME_TIME_SECONDS = 2


class ApiError(UserError):
    """A call failed. `status` is the HTTP status, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        # The seconds for which an overloaded server has asked to be left alone.
        self.retry_after = retry_after


class Api:
    """A client that threads may share. It logs in again when its credentials stop working."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig = kubeconfig
        self._connection = connect(kubeconfig, context)
        self._login_lock, self._next_login = threading.Lock(), 0.0
        # The namespace that kubectl would assume.
        self.namespace = self._connection.namespace
        # The name of the kubeconfig's context, which is how people know a cluster.
        self.context = self._connection.context
        # The server's Unix time less the monotonic clock, which nobody sets.
        self._clock_offset: float | None = None

    def now(self) -> float:
        """The API server's Unix time. It is the local one until an answer shows otherwise."""
        local = time.time()
        remote = local if self._clock_offset is None else time.monotonic() + self._clock_offset
        return local if abs(remote - local) <= _SAME_TIME_SECONDS else remote

    def get(self, path: str, query: Query | None = None, timeout: float = _READ_SECONDS) -> Object:
        return self.request("GET", path, query, timeout=timeout)

    def read(self, path: str, query: Query, timeout: float, most_bytes: int) -> bytes:
        """The start of an answer that something behind the API server's proxy gives."""
        with self._response("GET", path, query, timeout) as response:
            return response.read(most_bytes)

    def find(self, path: str) -> Object | None:
        """None if there is no such object."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def lacks(self, collection: str, error: ApiError) -> bool:
        """Whether a call failed because what it asked for is certainly not there."""
        if error.status == HTTPStatus.FORBIDDEN and collection.startswith("/apis/"):
            # The API server checks rights first, so it also forbids a kind that is not installed.
            parts = collection.split("/")
            with suppress(ApiError):
                group = self.find("/".join(parts[:4])) or {}
                return all(each["name"] != parts[-1] for each in group.get("resources") or ())
        return error.status == HTTPStatus.NOT_FOUND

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
        """A collection, page by page. All pages are of one resource version.

        The API server limits a page only by its count, so that follows the size of the objects.
        """
        query = {"limit": PAGE_SIZE, **(query or {})}
        limit = most = int(query["limit"])
        while True:
            page, size = self._page(path, {**query, "limit": limit})
            if page is None:
                limit = max(limit // 4, 1)
                continue
            if size < _PAGE_BYTES // 4:
                limit = min(limit * 2, most)
            query = {**query, "continue": page["metadata"].get("continue") or ""}
            yield page
            if not query["continue"]:
                return

    def _page(self, path: str, query: Query) -> tuple[Object | None, int]:
        """A page and its size in bytes. It is None if it is too large, unless of one object."""
        bound = None if query["limit"] == 1 else _PAGE_BYTES
        retries = _PAGE_RETRIES if "continue" in query else 0
        while True:
            try:
                with self._response("GET", path, query, _READ_SECONDS) as response:
                    data = response.read(bound)
                    return None if len(data) == bound else parse_answer(data), len(data)
            except ApiError as error:
                if not retries or error.status not in _PASSING_REFUSALS:
                    raise
                retries -= 1
                time.sleep(error.retry_after or 1)

    @contextmanager
    def watch(self, path: str, query: Query, timeout: float) -> Iterator[Iterator[Object]]:
        """A stream of events, which fails after `timeout` seconds of silence."""
        with self._response("GET", path, {**query, "watch": "true"}, timeout) as response:
            yield map(parse_answer, response)

    @contextmanager
    def _response(
        self,
        method: str,
        path: str,
        query: Query | None,
        timeout: float,
        body: object = None,
        content_type: str = "application/json",
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        connection = self._logged_in()
        settings, pool = connection.settings, connection.pool
        headers = urllib3.HTTPHeaderDict(connection.impersonation, Accept="application/json")
        headers.update({"Content-Type": content_type, "User-Agent": "podfit"})
        try:
            if token := settings.get_api_key_with_prefix("BearerToken"):
                headers["Authorization"] = token.strip()
            with pool.urlopen(
                method,
                f"{settings.host}{path}?{urlencode(query or {})}",
                body=None if body is None else orjson.dumps(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(_CONNECT_SECONDS, timeout), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._connection = connection._replace(expires_at=0)
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise _refusal(response)
                if date := parsedate_tz(response.headers.get("Date")):
                    self._clock_offset = mktime_tz(date) + 0.5 - time.monotonic()
                yield response
        except (urllib3.exceptions.HTTPError, OSError, orjson.JSONDecodeError) as error:
            # Whatever broke this connection has probably broken the idle ones too.
            pool.clear()
            raise ApiError(f"no usable answer from the API server: {error}") from None

    def _logged_in(self) -> Connection:
        with self._login_lock:
            if time.time() >= self._connection.expires_at and time.monotonic() >= self._next_login:
                try:
                    # The current context may be another cluster's by now.
                    self._connection = connect(
                        self._kubeconfig, self.context, as_pod=self.context is None
                    )
                except KubeconfigError as error:
                    raise ApiError(str(error)) from None
                finally:
                    self._next_login = time.monotonic() + _SECONDS_BETWEEN_LOGINS
            return self._connection


def server_version(api: Api) -> tuple[int, int]:
    """The version that the API server behaves as, which is older if it emulates one."""
    version = api.get("/version")
    major, minor = (version.get(f"emulation{k.title()}") or version[k] for k in ("major", "minor"))
    # Managed clusters answer "34+".
    return int(major), int(minor.rstrip("+"))


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        message = str(orjson.loads(response.data)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        message = f"HTTP {response.status} {response.reason}"
    if response.status == HTTPStatus.UNAUTHORIZED:
        message = f"the API server does not accept the credentials: {message}"
    asked = response.headers.get("Retry-After", "")
    pause = min(int(asked), _LONGEST_RETRY_AFTER_SECONDS) if asked.isdecimal() else 0
    return ApiError(message, response.status, pause)
