"""An in-memory copy of one collection, kept current by list and watch."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from prometheus_client import Counter, Gauge

from webhook.cluster.api import Api, ApiError, Object, Query
from webhook.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# Also the longest that a connection which has gone silent stays unnoticed.
WATCH_SECONDS = 30
_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 10.0
_GONE = 410

_AGE = Gauge(
    "podfit_cache_age_seconds", "Time since the API server last confirmed the cache.", ["resource"]
)
_FAILURES = Counter("podfit_cache_failures_total", "Lists and watches that failed.", ["resource"])


class Mirror(Generic[T]):
    """Keeps what `trim` makes of each object. One thread writes; readers are given copies."""

    def __init__(
        self, api: Api, path: str, trim: Callable[[Object], T], query: Query | None = None
    ) -> None:
        self.resource = path.rpartition("/")[2]
        self._api = api
        self._path = path
        self._query = query
        self._trim = trim
        self._objects: dict[str, dict[str, T]] = {}
        self._confirmed_at = time.monotonic()
        self.synced = False
        # Why the copy may be out of date, until a list or watch works again.
        self.failure: str | None = None
        # Grows whenever a trimmed object changes.
        self.generation = 0
        # Called from the mirror's thread with the name of a watched object that has changed.
        self.on_change: Callable[[str], None] = lambda _name: None
        # Called from the mirror's thread before each list. If it raises, the list has failed.
        self.on_list: Callable[[], None] = lambda: None
        _AGE.labels(self.resource).set_function(lambda: time.monotonic() - self._confirmed_at)
        _FAILURES.labels(self.resource)

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"mirror-{self.resource}", daemon=True).start()

    @property
    def current(self) -> bool:
        return self.synced and self.failure is None

    def get(self, name: str, namespace: str = "") -> T | None:
        return self._objects.get(namespace, {}).get(name)

    def by_name(self, namespace: str = "") -> Mapping[str, T]:
        return self._objects.get(namespace, {}).copy()

    def values(self, namespace: str = "") -> tuple[T, ...]:
        return tuple(self.by_name(namespace).values())

    def _run(self) -> None:
        delay, version = _FIRST_RETRY_SECONDS, ""
        while True:
            started = time.monotonic()
            try:
                version = self._watch(version or self._list())
            except Exception as error:  # noqa: BLE001 - this thread must outlive any surprise
                self._note_failure(error)
                version = ""
            # A watch that ends at once, with or without an error, must not be retried at once.
            if time.monotonic() - started > _LONGEST_RETRY_SECONDS:
                delay = _FIRST_RETRY_SECONDS
            else:
                time.sleep(delay * random.uniform(0.5, 1))
                delay = min(delay * 2, _LONGEST_RETRY_SECONDS)

    def _note_failure(self, error: Exception) -> None:
        self.failure = str(error) if isinstance(error, ApiError) else type(error).__name__
        _FAILURES.labels(self.resource).inc()
        expired = isinstance(error, ApiError) and error.status == _GONE
        log.log(
            logging.INFO if expired else logging.WARNING,
            "cache interrupted; listing again",
            extra=fields(resource=self.resource, cause=self.failure),
            exc_info=not isinstance(error, ApiError),
        )

    def _list(self) -> str:
        self.on_list()
        objects: dict[str, dict[str, T]] = {}
        for page in self._api.pages(self._path, self._query):
            version: str = page["metadata"]["resourceVersion"]
            for item in page["items"] or ():
                namespace, name = _identity(item)
                objects.setdefault(namespace, {})[name] = self._trim(item)
        self._objects = objects
        self.generation += 1
        self.synced, self.failure, self._confirmed_at = True, None, time.monotonic()
        return version

    def _watch(self, version: str) -> str:
        for event in self._api.watch(self._path, version, WATCH_SECONDS, self._query):
            item = event["object"]
            version = item["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._remove(*_identity(item))
            elif event["type"] != "BOOKMARK":
                self._store(*_identity(item), self._trim(item))
            self._confirmed_at = time.monotonic()
        self._confirmed_at = time.monotonic()
        return version

    def _store(self, namespace: str, name: str, trimmed: T) -> None:
        if self.get(name, namespace) != trimmed:
            self.on_change(name)
            self._objects.setdefault(namespace, {})[name] = trimmed
            self.generation += 1

    def _remove(self, namespace: str, name: str) -> None:
        self._objects.get(namespace, {}).pop(name, None)
        if not self._objects.get(namespace):
            self._objects.pop(namespace, None)
        self.generation += 1


def _identity(item: Object) -> tuple[str, str]:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]
