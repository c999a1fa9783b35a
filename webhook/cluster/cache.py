"""Surroundings from a live cluster. A usual review is answered from memory."""

import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from policies.core.limit_range import LimitRange, read_limit_range
from policies.core.pod import Json
from policies.core.quota import Quota, read_quota
from policies.core.reading import UnreadableError
from policies.core.registry import MODE
from policies.core.settings import PREFIX
from policies.core.surroundings import Surroundings, read_priority_class
from webhook.cluster.api import Api, ApiError, Object
from webhook.cluster.live import LiveReader
from webhook.cluster.mirror import Mirror
from webhook.cluster.node_set import NodeSet
from webhook.cluster.source import UnavailableError
from webhook.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# Watches are not ordered among themselves: a new namespace can arrive before the LimitRange
# that was applied with it. For this long after its labels change, a namespace is read live.
SETTLING_SECONDS = 2.0
_LIVE_READ_SECONDS = 2.0
_NAMESPACE_NAME = re.compile(r"[a-z0-9-]{1,63}")
_TEKTON_VERSIONS = ("tekton.dev/v1", "tekton.dev/v1beta1")
# Assumed until the API server has been asked, since the guard is the more careful with it.
_OLDEST_VERSION = (1, 30)


class _Namespace(NamedTuple):
    labels: Mapping[str, str]
    limit_ranges: Sequence[LimitRange]
    quotas: Sequence[Quota]


def podfit_labels(namespace: Json) -> dict[str, str]:
    labels = namespace["metadata"].get("labels") or {}
    return {key: value for key, value in labels.items() if key.startswith(PREFIX)}


def server_version(api: Api) -> tuple[int, int]:
    version = api.get("/version")
    # Managed clusters answer "34+".
    return int(version["major"]), int(version["minor"].rstrip("+"))


class ClusterCache:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._namespaces = Mirror(api, "/api/v1/namespaces", podfit_labels)
        self._limit_ranges = Mirror(api, "/api/v1/limitranges", read_limit_range)
        self._quotas = Mirror(api, "/api/v1/resourcequotas", read_quota)
        self._nodes = NodeSet(api)
        self._priority_classes = Mirror(
            api, "/apis/scheduling.k8s.io/v1/priorityclasses", read_priority_class
        )
        self._constraints: tuple[Mirror[Any], ...] = (
            self._namespaces,
            self._limit_ranges,
            self._quotas,
        )
        self._mirrors = (*self._constraints, self._nodes.mirror, self._priority_classes)
        self._namespaces.on_change = self._note_settling
        # An upgrade of the API server breaks every watch, so a new list is the time to ask.
        self._namespaces.on_list = self._note_version
        self._version = _OLDEST_VERSION
        self._settled_at: dict[str, float] = {}
        self._namespace_reader = LiveReader("namespaces")
        self._task_run_reader = LiveReader("taskruns")

    def start(self) -> None:
        for mirror in self._mirrors:
            mirror.start()
        self._nodes.start()

    def unready(self) -> list[str]:
        return [
            f"{mirror.resource}: {mirror.failure or 'not listed yet'}"
            for mirror in self._mirrors
            if not mirror.synced
        ]

    async def surroundings(self, namespace: str, deadline: float) -> Surroundings:
        if not all(mirror.synced for mirror in self._mirrors):
            raise UnavailableError("podfit's cache has not synced yet")
        # An empty name would read as the list of all namespaces.
        if not _NAMESPACE_NAME.fullmatch(namespace):
            raise UnavailableError("the review does not name a valid namespace")
        known = self._cached(namespace)
        if known is None or self._settled_at.get(namespace, 0) > time.monotonic():
            try:
                known = await self._namespace_reader.read(
                    namespace, lambda: self._read_namespace(namespace), deadline
                )
            except UnavailableError as error:
                if (known := self._cached(namespace)) is None:
                    raise
                about = fields(namespace=namespace, cause=str(error))
                log.warning("cannot read a new namespace; using the cache", extra=about)
        return Surroundings(
            *known, self._nodes.latest(), self._priority_classes.by_name(), None, self._version
        )

    async def task_run(self, namespace: str, owner: Json, deadline: float) -> Json | None:
        def fetch() -> Object:
            return read_task_run(self._api, namespace, owner, _LIVE_READ_SECONDS)

        try:
            key = namespace, str(owner.get("name")), str(owner.get("uid"))
            return await self._task_run_reader.read(key, fetch, deadline)
        except UnavailableError as error:
            log.warning(
                "cannot read a TaskRun", extra=fields(namespace=namespace, cause=str(error))
            )
            return None

    def _cached(self, namespace: str) -> _Namespace | None:
        """None if the cache cannot be trusted with this namespace."""
        labels = self._namespaces.get(namespace) or {}
        # The API server only sends pods of namespaces that have opted in, so it knows better.
        if labels.get(PREFIX + MODE, "off") == "off":
            return None
        if not all(mirror.current for mirror in self._constraints):
            return None
        for mirror in (self._limit_ranges, self._quotas):
            for name, cause in mirror.unreadable(namespace).items():
                raise _unreadable(mirror.resource, name, cause)
        return _Namespace(
            labels, self._limit_ranges.values(namespace), self._quotas.values(namespace)
        )

    def _read_namespace(self, namespace: str) -> _Namespace:
        def get(path: str) -> Object:
            return self._api.get(
                f"/api/v1/namespaces/{namespace}{path}", timeout=_LIVE_READ_SECONDS
            )

        def each(resource: str, read: Callable[[Object], T]) -> list[T]:
            found = []
            for item in get(f"/{resource}")["items"] or ():
                try:
                    found.append(read(item))
                except UnreadableError as error:
                    raise _unreadable(resource, item["metadata"]["name"], str(error)) from None
            return found

        return _Namespace(
            podfit_labels(get("")),
            each("limitranges", read_limit_range),
            each("resourcequotas", read_quota),
        )

    def _note_settling(self, namespace: str) -> None:
        now = time.monotonic()
        settling = {name: until for name, until in self._settled_at.items() if until > now}
        self._settled_at = settling | {namespace: now + SETTLING_SECONDS}

    def _note_version(self) -> None:
        self._version = server_version(self._api)


def _unreadable(resource: str, name: str, cause: str) -> UnavailableError:
    """A constraint that podfit cannot read is one that it might break."""
    return UnavailableError(f"{resource}/{name}: {cause}")


def read_task_run(api: Api, namespace: str, owner: Json, timeout: float) -> Object:
    """The reference is the pod author's text, so it picks a name and never a path."""
    if owner.get("apiVersion") not in _TEKTON_VERSIONS:
        raise ApiError("the owner is not one of Tekton's TaskRuns")
    namespace, name = quote(namespace, safe=""), quote(str(owner.get("name")), safe="")
    path = f"/apis/{owner['apiVersion']}/namespaces/{namespace}/taskruns/{name}"
    task_run = api.get(path, timeout=timeout)
    if (task_run.get("metadata") or {}).get("uid") != owner.get("uid"):
        raise ApiError("the TaskRun of that name is not the pod's owner")
    return task_run
