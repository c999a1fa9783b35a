"""An in-memory copy of one collection, kept current by list and watch."""

import itertools
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from http import HTTPStatus
from typing import TypeVar

from prometheus_client import Counter, Gauge

from webhook.cluster.api import PAGE_SIZE, Api, ApiError, Object, Query
from webhook.cluster.store import Store, identity
from webhook.cluster.trust import WATCH_SECONDS, Trust
from webhook.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# After a failure, the sooner a watch ends, the sooner it confirms the copy.
_SHORT_WATCH_SECONDS = 1
# The first two retries are in time to keep the copy trusted.
_FIRST_RETRY_SECONDS = 0.02
_RETRY_FACTOR = 3
_LONGEST_RETRY_SECONDS = 10.0
# A list that nothing waits for leaves the interpreter to reviews: one page at a time, and a rest.
_TURN_TO_LIST = threading.Lock()
_REST_SECONDS = 0.01

_AGE = Gauge(
    "podfit_cache_age_seconds", "Time since the API server last confirmed the cache.", ["resource"]
)
_FAILURES = Counter("podfit_cache_failures_total", "Lists and watches that failed.", ["resource"])
_UNREADABLE = Gauge(
    "podfit_cache_unreadable_objects", "Objects that podfit cannot make sense of.", ["resource"]
)


class Mirror(Store[T]):
    """Two mirrors of one collection need a `name` each."""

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
        super().__init__(name or path.rpartition("/")[2], trim)
        self._api = api
        self._path = path
        self._query = query
        self._page_size = page_size
        self._trust = Trust()
        # Where the next watch begins.
        self._version = ""
        self._list_due = True
        self.synced = False
        # Why the copy may be out of date, until a list or watch works again.
        self.failure: str | None = None
        # Called from the mirror's thread before each list. If it raises, the list has failed.
        self.on_list: Callable[[], None] = lambda: None
        _AGE.labels(self.resource).set_function(self._trust.age)
        _UNREADABLE.labels(self.resource).set_function(self._count_unreadable)
        _FAILURES.labels(self.resource)

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"mirror-{self.resource}", daemon=True).start()

    @property
    def current(self) -> bool:
        return self._trust.holds()

    def _run(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while True:
            asked_to_wait = 0
            try:
                if self._list_due:
                    self._list()
                seconds = WATCH_SECONDS if self.failure is None else _SHORT_WATCH_SECONDS
                started = time.monotonic()
                self._watch(seconds)
                # One that ends early, even without an error, must not be retried at once.
                if time.monotonic() - started > seconds / 2:
                    delay = _FIRST_RETRY_SECONDS
                    continue
            except Exception as error:  # noqa: BLE001 - this thread must outlive any surprise
                self._note_failure(error)
                asked_to_wait = error.retry_after if isinstance(error, ApiError) else 0
            time.sleep(asked_to_wait + delay * random.uniform(0.5, 1))
            delay = min(delay * _RETRY_FACTOR, _LONGEST_RETRY_SECONDS)

    def _note_failure(self, error: Exception) -> None:
        status = error.status if isinstance(error, ApiError) else None
        self.failure = str(error) if isinstance(error, ApiError) else type(error).__name__
        disconnected = isinstance(error, ApiError) and status is None
        if not disconnected and status != HTTPStatus.GONE:
            self._trust.withdraw()
        # A new list is the sure way back, even to a restored etcd. But a connection that has only
        # just broken needs none, and it is the last thing that an overloaded server needs.
        if not (disconnected and self.current) and status != HTTPStatus.TOO_MANY_REQUESTS:
            self._list_due = True
        _FAILURES.labels(self.resource).inc()
        log.log(
            logging.INFO if status == HTTPStatus.GONE else logging.WARNING,
            "cache interrupted",
            extra=fields(resource=self.resource, cause=self.failure),
            exc_info=not isinstance(error, ApiError),
        )

    def _confirm(self) -> None:
        self._trust.confirm()
        if self.failure is not None:
            self.failure = None
            log.info("cache restored", extra=fields(resource=self.resource))

    def _list(self) -> None:
        self.on_list()
        rest = self._api.pages(self._path, {**(self._query or {}), "limit": self._page_size})
        first = next(rest)
        self._version = first["metadata"]["resourceVersion"]
        if self.current and first["metadata"].get("continue"):
            self._list_while_watching(itertools.chain([first], _in_turns(rest)))
        else:
            self._replace(self._collect(itertools.chain([first], rest)))
        self._list_due = False
        self._confirm()
        self.synced = True

    def _list_while_watching(self, pages: Iterator[Object]) -> None:
        """The old copy stays in use. It lacks only what changed in the gap before the list."""
        self._trust.extend()
        newer: set[tuple[str, str]] = set()
        with ThreadPoolExecutor(1, f"list-{self.resource}") as thread:
            listed = thread.submit(self._collect, pages)
            while not listed.done():
                events = self._follow(_SHORT_WATCH_SECONDS)
                newer.update(identity(e["object"]) for e in events if e["type"] != "BOOKMARK")
                wait([listed], _FIRST_RETRY_SECONDS)
        self._replace(listed.result(), newer)

    def _watch(self, seconds: int) -> None:
        for event in self._follow(seconds):
            # After a long gap the first events are old news, and a bookmark follows the last.
            if self.current or event["type"] == "BOOKMARK":
                self._confirm()
        self._confirm()

    def _follow(self, seconds: int) -> Iterator[Object]:
        """Apply the events of one watch, and pass each on."""
        watch = self._api.watch(self._path, self._version, seconds, self._query)
        with watch as events, self._trust.watching():
            for event in events:
                if event["type"] == "DELETED":
                    self._remove(event["object"])
                elif event["type"] != "BOOKMARK":
                    self._put(event["object"])
                self._version = event["object"]["metadata"]["resourceVersion"]
                yield event


def _in_turns(pages: Iterator[Object]) -> Iterator[Object]:
    while True:
        with _TURN_TO_LIST:
            time.sleep(_REST_SECONDS)
            page = next(pages, None)
        if page is None:
            return
        yield page
