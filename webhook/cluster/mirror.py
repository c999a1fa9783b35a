"""An in-memory copy of one collection, kept current by list and watch."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Counter, Gauge

from policies.core.reading import UnreadableError
from webhook.cluster.api import PAGE_SIZE, Api, ApiError, Object, Query
from webhook.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# A dead connection looks like a quiet one, so only the end of a watch proves that it was alive.
WATCH_SECONDS = 5
# The copy counts as out of date once it has gone unconfirmed for this long.
TRUSTED_SECONDS = WATCH_SECONDS + 1
_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 10.0

_AGE = Gauge(
    "podfit_cache_age_seconds", "Time since the API server last confirmed the cache.", ["resource"]
)
_FAILURES = Counter("podfit_cache_failures_total", "Lists and watches that failed.", ["resource"])
_UNREADABLE = Gauge(
    "podfit_cache_unreadable_objects", "Objects that podfit cannot make sense of.", ["resource"]
)


class _Unreadable(NamedTuple):
    cause: str


class Mirror(Generic[T]):
    """Keeps what `trim` makes of each object. One thread writes; readers are given copies."""

    def __init__(
        self,
        api: Api,
        path: str,
        trim: Callable[[Object], T],
        query: Query | None = None,
        *,
        name: str | None = None,
        page_size: int = PAGE_SIZE,
    ) -> None:
        # What metrics and logs call it. Two mirrors of one collection need a name each.
        self.resource = name or path.rpartition("/")[2]
        self._api = api
        self._path = path
        self._query = query
        self._page_size = page_size
        self._trim = trim
        # By namespace, then name.
        self._objects: dict[str, dict[str, T | _Unreadable]] = {}
        self._confirmed_at = time.monotonic()
        # Where the next watch begins. Empty if a list is due.
        self._version = ""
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
        _UNREADABLE.labels(self.resource).set_function(self._count_unreadable)
        _FAILURES.labels(self.resource)

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"mirror-{self.resource}", daemon=True).start()

    @property
    def current(self) -> bool:
        fresh = time.monotonic() - self._confirmed_at < TRUSTED_SECONDS
        return fresh and self.synced and self.failure is None

    def get(self, name: str, namespace: str = "") -> T | None:
        found = self._entry(namespace, name)
        return None if isinstance(found, _Unreadable) else found

    def by_name(self, namespace: str = "") -> Mapping[str, T]:
        entries = self._objects.get(namespace, {}).copy()
        return {name: each for name, each in entries.items() if not isinstance(each, _Unreadable)}

    def values(self, namespace: str = "") -> tuple[T, ...]:
        return tuple(self.by_name(namespace).values())

    def everything(self) -> list[T]:
        return [each for namespace in list(self._objects) for each in self.values(namespace)]

    def unreadable(self, namespace: str = "") -> dict[str, str]:
        """By name, the objects that `trim` refused, and why. The other methods leave them out."""
        entries = self._objects.get(namespace, {}).copy()
        return {name: each.cause for name, each in entries.items() if isinstance(each, _Unreadable)}

    def _count_unreadable(self) -> int:
        return sum(
            isinstance(each, _Unreadable)
            for entries in list(self._objects.values())
            for each in list(entries.values())
        )

    def _entry(self, namespace: str, name: str) -> T | _Unreadable | None:
        return self._objects.get(namespace, {}).get(name)

    def _run(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while True:
            asked_to_wait = 0
            try:
                if not self._version:
                    self._list()
                started = time.monotonic()
                self._watch()
                # One that ends early, even without an error, must not be retried at once.
                if time.monotonic() - started > WATCH_SECONDS / 2:
                    delay = _FIRST_RETRY_SECONDS
                    continue
            except Exception as error:  # noqa: BLE001 - this thread must outlive any surprise
                self._note_failure(error)
                asked_to_wait = error.retry_after if isinstance(error, ApiError) else 0
            time.sleep(asked_to_wait + delay * random.uniform(0.5, 1))
            delay = min(delay * 2, _LONGEST_RETRY_SECONDS)

    def _note_failure(self, error: Exception) -> None:
        status = error.status if isinstance(error, ApiError) else None
        self.failure = str(error) if isinstance(error, ApiError) else type(error).__name__
        # A new list is the sure way back, but the last thing that an overloaded server needs.
        if status != HTTPStatus.TOO_MANY_REQUESTS:
            self._version = ""
        _FAILURES.labels(self.resource).inc()
        log.log(
            logging.INFO if status == HTTPStatus.GONE else logging.WARNING,
            "cache interrupted",
            extra=fields(resource=self.resource, cause=self.failure),
            exc_info=not isinstance(error, ApiError),
        )

    def _confirm(self) -> None:
        self._confirmed_at = time.monotonic()
        if self.failure is not None:
            self.failure = None
            log.info("cache restored", extra=fields(resource=self.resource))

    def _list(self) -> None:
        self.on_list()
        objects: dict[str, dict[str, T | _Unreadable]] = {}
        for page in self._api.pages(self._path, {**(self._query or {}), "limit": self._page_size}):
            version = page["metadata"]["resourceVersion"]
            for item in page["items"] or ():
                namespace, name = _identity(item)
                old, new = self._entry(namespace, name), self._read(item)
                # Keeping the old object spares holding the whole collection twice.
                objects.setdefault(namespace, {})[name] = old if old and old == new else new
        self._objects, self._version = objects, version
        self.generation += 1
        self._confirm()
        self.synced = True

    def _watch(self) -> None:
        for event in self._api.watch(self._path, self._version, WATCH_SECONDS, self._query):
            item = event["object"]
            if event["type"] == "DELETED":
                self._remove(*_identity(item))
            elif event["type"] != "BOOKMARK":
                self._store(*_identity(item), self._read(item))
            self._version = item["metadata"]["resourceVersion"]
            # After a failure the first events are old news, and a bookmark follows the last.
            if self.failure is None or event["type"] == "BOOKMARK":
                self._confirm()
        self._confirm()

    def _read(self, item: Object) -> T | _Unreadable:
        """One odd object must not take the rest of the cluster with it."""
        try:
            return self._trim(item)
        except UnreadableError as error:
            namespace, name = _identity(item)
            if self._entry(namespace, name) != _Unreadable(str(error)):
                about = fields(
                    resource=self.resource, namespace=namespace, name=name, cause=str(error)
                )
                log.warning("unreadable object", extra=about)
            return _Unreadable(str(error))

    def _store(self, namespace: str, name: str, trimmed: T | _Unreadable) -> None:
        if self._entry(namespace, name) != trimmed:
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
