"""An in-memory copy of one collection, kept current by list and watch."""

import itertools
import logging
import math
import random
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from prometheus_client import Counter, Gauge

from webhook.cluster.api import Api, ApiError, Object, Query
from webhook.cluster.store import Store
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# A watch lasts a random time in this range, so that replicas do not renew theirs together.
_WATCH_SECONDS = (300, 600)
# Bookmarks come about once a minute, but are not promised. So silence only renews the watch.
SILENCE_SECONDS = 85
# A watch that ends sooner than this has failed, and is retried after a pause.
_SHORTEST_WATCH_SECONDS = 1
# How long the copy stays in use between two watches, and while an expired watch is made up for.
GAP_SECONDS = 1.0
RELIST_SECONDS = 15.0
# After this long without a word, it is no longer known what exists. It is longer than the silence
# of a healthy watch and a pause together, so that a restart of the API server changes no pod.
STALE_SECONDS = 180
# Pauses triple from the first to the longest. The first few retries fit into GAP_SECONDS.
_FIRST_RETRY_SECONDS = 0.02
_LONGEST_RETRY_SECONDS = 10.0
_LONGEST_OPTIONAL_RETRY_SECONDS = 60.0

_AGE = Gauge("podfit_cache_age_seconds", "Time since the API server was heard from.", ["resource"])
_FAILURES = Counter("podfit_cache_failures_total", "Lists and watches that failed.", ["resource"])
_FORBIDDEN = Gauge("podfit_cache_forbidden", "1 while podfit may not read a kind.", ["resource"])
_UNREADABLE = Gauge("podfit_cache_unreadable_objects", "Objects podfit cannot read.", ["resource"])


class Watched(Store[T]):
    """A store that follows the API server. Two watches of one collection need a `name` each.

    An `optional` collection counts as empty while the API server does not have its kind.
    """

    def __init__(
        self,
        api: Api,
        path: str,
        trim: Callable[[Object], T],
        query: Query | None = None,
        *,
        name: str | None = None,
        optional: bool = False,
    ) -> None:
        super().__init__(name or path.rpartition("/")[2], trim)
        self._api, self._path, self._query, self._optional = api, path, query or {}, optional
        # Where the next watch begins. Empty if a list is due.
        self._version = ""
        self._heard_at, self._current_until = time.monotonic(), -math.inf
        self._pause = _FIRST_RETRY_SECONDS
        # Whether the copy holds a full list.
        self.synced = False
        # Why the copy may be out of date, until a list or watch works again.
        self.failure: str | None = None
        # Called by the watch's thread before it connects. If it raises, the attempt has failed.
        self.on_connect: Callable[[], None] = lambda: None
        _AGE.labels(self.resource).set_function(lambda: self.age)
        _UNREADABLE.labels(self.resource).set_function(lambda: len(self.unreadable))
        self._failures = _FAILURES.labels(self.resource)
        self._forbidden = _FORBIDDEN.labels(self.resource)

    @property
    def current(self) -> bool:
        """Whether the copy can be relied on: a watch is open, or is being renewed."""
        return time.monotonic() < self._current_until

    @property
    def known(self) -> bool:
        """Whether the copy is complete, and at most a few minutes old."""
        return self.synced and self.age < STALE_SECONDS

    @property
    def age(self) -> float:
        """Seconds since the API server last sent anything. At rest, up to SILENCE_SECONDS."""
        return time.monotonic() - self._heard_at

    def start(self) -> None:
        def run() -> None:
            while True:
                time.sleep(self.follow())

        threading.Thread(target=run, name=f"watch-{self.resource}", daemon=True).start()

    def follow(self) -> float:
        """List if need be, and follow one watch to its end. Returns the seconds to pause for."""
        was_current = self.current
        try:
            self.on_connect()
            if not self._version:
                self._list()
            self._watch()
        except ApiError as error:
            return self._recover(error, was_current)
        except Exception as error:
            log.exception("cache failed", extra=fields(resource=self.resource))
            return self._recover(ApiError(type(error).__name__, 500), was_current)
        return 0

    def _list(self) -> None:
        pages = self._api.pages(self._path, self._query)
        first = next(pages)
        self.replace(i for page in itertools.chain([first], pages) for i in page["items"] or ())
        self._version = first["metadata"]["resourceVersion"]
        self._trust_for(GAP_SECONDS)
        self.synced = True

    def _watch(self) -> None:
        query = {**self._query, "resourceVersion": self._version, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = random.randint(*_WATCH_SECONDS)
        opened_at = math.inf
        try:
            with self._api.watch(self._path, query, SILENCE_SECONDS) as events:
                opened_at = time.monotonic()
                self._trust_for(math.inf)
                for event in events:
                    self._apply(event["type"], event["object"])
        except ApiError as error:
            lasted = self._note_end(opened_at)
            # Load balancers cut long connections, so that is a failure only if the next one fails.
            if error.status or not lasted:
                raise
        else:
            if not self._note_end(opened_at):
                raise ApiError("the watch ended at once")

    def _note_end(self, opened_at: float) -> bool:
        """Returns whether the watch lasted long enough to count as one that worked."""
        self._current_until = min(self._current_until, time.monotonic() + GAP_SECONDS)
        lasted = time.monotonic() - opened_at >= _SHORTEST_WATCH_SECONDS
        if lasted:
            self._pause = _FIRST_RETRY_SECONDS
        return lasted

    def _apply(self, change: str, item: Object) -> None:
        if change == "ERROR":
            raise ApiError(item.get("message", ""), item.get("code", 500))
        if change != "BOOKMARK":
            (self.remove if change == "DELETED" else self.put)(item)
        self._version, self._heard_at = item["metadata"]["resourceVersion"], time.monotonic()

    def _trust_for(self, seconds: float) -> None:
        self._heard_at = time.monotonic()
        self._current_until = self._heard_at + seconds
        if self.failure is not None:
            self.failure = None
            self._forbidden.set(0)
            log.info("cache restored", extra=fields(resource=self.resource))

    def _recover(self, error: ApiError, was_current: bool) -> float:
        """Decide how far the copy is trusted and whether to list again. Returns the pause."""
        status, longest = error.status, _LONGEST_RETRY_SECONDS
        absent = self._optional and self._api.lacks(self._path, error)
        # It takes a person to install a kind or to allow it, so asking often would be of no use.
        lasting = absent or (self._optional and status == HTTPStatus.FORBIDDEN)
        if lasting:
            longest = _LONGEST_OPTIONAL_RETRY_SECONDS
        if absent and not self._version:
            self.replace(())
            self.synced, self._heard_at = True, time.monotonic()
        if status == HTTPStatus.GONE and was_current and self._version:
            self._current_until = time.monotonic() + RELIST_SECONDS
        elif status:
            self._current_until = -math.inf
        # A new list is the sure way back, even to a restored etcd. But a connection that has only
        # just broken needs none, and it is the last thing that an overloaded server needs.
        if status != HTTPStatus.TOO_MANY_REQUESTS and (status or not self.current):
            self._version = ""
        self._report(error, absent, lasting)
        pause, self._pause = min(self._pause, longest), min(self._pause * 3, longest)
        return error.retry_after + pause * (1 if lasting else random.uniform(0.5, 1))

    def _report(self, error: ApiError, absent: bool, lasting: bool) -> None:
        about = fields(resource=self.resource, cause=str(error))
        level = logging.INFO if absent or error.status == HTTPStatus.GONE else logging.WARNING
        if not lasting:
            self._failures.inc()
            log.log(level, "cache interrupted", extra=about)
        elif self.failure != str(error):
            message = "a kind is not installed" if absent else "podfit may not watch a kind"
            log.log(level, message, extra=about)
        self._forbidden.set(error.status == HTTPStatus.FORBIDDEN and not absent)
        self.failure = str(error)
