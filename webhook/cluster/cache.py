"""Surroundings from a live cluster. A usual review is answered from memory."""

import logging
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from policies.core.apiserver.limit_ranges import LimitRange, read_limit_range
from policies.core.apiserver.quotas import Quota, read_quota
from policies.core.apiserver.surroundings import Surroundings, read_priority_class
from policies.core.model.lookups import Key
from policies.core.model.pod import Json
from policies.core.settings.registry import MODE
from policies.core.settings.selection import PREFIX
from policies.core.systems.tekton import TASK_RUN
from webhook.cluster.api import Api, ApiError, Object, server_version
from webhook.cluster.live import LiveReader
from webhook.cluster.node_set import NodeSet
from webhook.cluster.optional import OPTIONAL_KINDS, providers_of
from webhook.cluster.reader import PATHS
from webhook.cluster.source import UnavailableError
from webhook.cluster.store import Store
from webhook.cluster.watch import Watched
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")

# Watches are not ordered among themselves: a new namespace can arrive before the LimitRange
# that was applied with it. For this long after its labels change, a namespace is read live.
SETTLING_SECONDS = 2.0
_LIVE_READ_SECONDS = 2.0
_NAMESPACE_NAME = re.compile(r"[a-z0-9-]{1,63}")
_TEKTON_VERSIONS = ("tekton.dev/v1", "tekton.dev/v1beta1")
# Assumed until the API server has been asked. The guard is most careful with the oldest version.
_OLDEST_VERSION = (1, 30)


class _Namespace(NamedTuple):
    labels: Mapping[str, str]
    limit_ranges: Sequence[LimitRange]
    quotas: Sequence[Quota]


def _labels(namespace: Json) -> dict[str, str]:
    labels = namespace["metadata"].get("labels") or {}
    # Thousands of namespaces repeat the same few labels.
    return {sys.intern(key): sys.intern(value) for key, value in labels.items()}


class ClusterCache:
    """Watches what pods are sized by, and reads from the API server when a watch may be behind."""

    def __init__(self, api: Api, default_mode: Callable[[], str]) -> None:
        self._api = api
        self._default_mode = default_mode
        self._namespaces = Watched(api, PATHS["Namespace"], _labels)
        self._ranges = Watched(api, PATHS["LimitRange"], read_limit_range)
        self._quotas = Watched(api, PATHS["ResourceQuota"], read_quota)
        self._nodes = NodeSet(api)
        self._priorities = Watched(api, PATHS["PriorityClass"], read_priority_class)
        self._constraints: list[Watched[Any]] = [self._namespaces, self._ranges, self._quotas]
        self._required: list[Watched[Any]] = [*self._constraints, self._nodes, self._priorities]
        indexes = {each.kind: each.new_index() for each in OPTIONAL_KINDS}
        optional = {k.kind: Watched(api, k.path, k.read, optional=True) for k in OPTIONAL_KINDS}
        for kind, watch in optional.items():
            watch.on_change = indexes[kind].update
        self._optional = optional.values()
        self._providers = providers_of(indexes, lambda kind: optional[kind].known)
        self._namespaces.on_change = self._note_settling
        # An upgrade of the API server breaks every watch, so a new watch is the time to ask.
        self._namespaces.on_connect = self._note_version
        self._version = _OLDEST_VERSION
        self._settled_at: dict[str, float] = {}
        self._namespace_reader = LiveReader("namespaces")
        self._task_run_reader = LiveReader("taskruns")

    def start(self) -> None:
        for watch in (*self._required, *self._optional):
            watch.start()

    def unready(self) -> list[str]:
        """An optional kind is waited for only until its first list has worked or failed."""
        awaited = [*self._required, *(each for each in self._optional if each.failure is None)]
        return [f"{w.resource}: {w.failure or 'not listed yet'}" for w in awaited if not w.synced]

    async def surroundings(self, namespace: str, deadline: float) -> Surroundings:
        if not all(watch.synced for watch in self._required):
            raise UnavailableError("podfit's cache has not synced yet")
        # An empty name would read as the list of all namespaces.
        if not _NAMESPACE_NAME.fullmatch(namespace):
            raise UnavailableError("the review does not name a valid namespace")
        known = self._cached(namespace)
        if known is None or self._settled_at.get(namespace, 0) > time.monotonic():
            read = partial(self._read_namespace, namespace)
            try:
                known = await self._namespace_reader.read(namespace, read, deadline)
            except UnavailableError as error:
                if (known := self._cached(namespace)) is None:
                    raise
                about = fields(namespace=namespace, cause=str(error))
                log.warning("cannot read a new namespace; using the cache", extra=about)
        nodes, priorities = self._nodes.latest(), self._priorities.by_name()
        return Surroundings(*known, nodes, priorities, self._version, namespace, self._providers)

    async def fetch(self, namespace: str, key: Key[Any], deadline: float) -> Any:
        if key.kind != TASK_RUN:
            return None
        fetch = partial(read_task_run, self._api, namespace, key, _LIVE_READ_SECONDS)
        try:
            return await self._task_run_reader.read((namespace, key), fetch, deadline)
        except UnavailableError as error:
            about = fields(namespace=namespace, cause=str(error))
            log.warning("cannot read a TaskRun", extra=about)
            return None

    def _cached(self, namespace: str) -> _Namespace | None:
        """None if the cache cannot be trusted with this namespace."""
        labels = self._namespaces.get(namespace)
        # The API server sends no pods of a namespace that is off, so it knows better.
        if labels is None or labels.get(PREFIX + MODE, self._default_mode()) == "off":
            return None
        if not all(watch.current for watch in self._constraints):
            return None
        return _Namespace(labels, _all(self._ranges, namespace), _all(self._quotas, namespace))

    def _read_namespace(self, namespace: str) -> _Namespace:
        path = f"/api/v1/namespaces/{namespace}"
        get = partial(self._api.get, timeout=_LIVE_READ_SECONDS)
        labels = _labels(get(path))
        ranges, quotas = Store("limitranges", read_limit_range), Store("resourcequotas", read_quota)
        for store in (ranges, quotas):
            store.replace(get(f"{path}/{store.resource}")["items"] or ())
        return _Namespace(labels, _all(ranges, namespace), _all(quotas, namespace))

    def _note_settling(self, _scope: str, namespace: str, _old: object, new: object) -> None:
        if new is None:
            self._settled_at.pop(namespace, None)
        elif self._namespaces.synced:
            self._settled_at[namespace] = time.monotonic() + SETTLING_SECONDS

    def _note_version(self) -> None:
        self._version = server_version(self._api)


def _all(constraints: Store[T], namespace: str) -> Sequence[T]:
    """A constraint that podfit cannot read is one that it might break, so it raises."""
    for (its_namespace, name), cause in constraints.unreadable.items():
        if its_namespace == namespace:
            raise UnavailableError(f"{constraints.resource}/{name}: {cause}")
    return constraints.values(namespace)


def read_task_run(api: Api, namespace: str, owner: Key[Any], timeout: float) -> Object:
    """The pod's author wrote the reference, so it is escaped and cannot name another path."""
    if owner.api_version not in _TEKTON_VERSIONS:
        raise ApiError("the owner is not one of Tekton's TaskRuns")
    namespace, name = quote(namespace, safe=""), quote(owner.name, safe="")
    path = f"/apis/{owner.api_version}/namespaces/{namespace}/taskruns/{name}"
    task_run = api.get(path, timeout=timeout)
    if (task_run.get("metadata") or {}).get("uid") != owner.uid:
        raise ApiError("the TaskRun of that name is not the pod's owner")
    return task_run
