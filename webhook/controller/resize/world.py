"""The surroundings of running pods, from watches of the same kinds as the webhook's."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from policies.core.apiserver.limit_ranges import read_limit_range
from policies.core.apiserver.quotas import read_quota
from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.nodes import Nodes, read_node
from policies.core.model.selectors import Selector
from webhook.cluster.api import Api, Object, server_version
from webhook.cluster.optional import OPTIONAL_KINDS, providers_of
from webhook.cluster.reader import PATHS
from webhook.cluster.watch import Watched
from webhook.config.file import ConfigFile
from webhook.running.moves import PresentUse
from webhook.running.pods import RunningPod

_SECONDS_BETWEEN_RESIZES = 0.1

_OnChange = Callable[[str, str, Any, Any], None]


class WatchedWorld:
    def __init__(
        self,
        api: Api,
        config: ConfigFile,
        namespaces: Selector,
        use: Callable[[RunningPod], Mapping[str, PresentUse]],
    ) -> None:
        self._api, self._config, self._selector, self._use = api, config, namespaces, use
        self._version = (0, 0)
        self._revisions: Counter[str] = Counter()
        self._namespaces = self._watch(PATHS["Namespace"], _labels)
        self._namespaces.on_connect = self._note_version
        self._ranges = self._watch(PATHS["LimitRange"], read_limit_range)
        self._quotas = self._watch(PATHS["ResourceQuota"], read_quota)
        self._nodes = self._watch("/api/v1/nodes", read_node)
        self.required: list[Watched[Any]] = [
            self._namespaces,
            self._ranges,
            self._quotas,
            self._nodes,
        ]
        indexes = {each.kind: each.new_index() for each in OPTIONAL_KINDS}
        self.optional = {k.kind: self._watch(k.path, k.read, optional=True) for k in OPTIONAL_KINDS}
        for kind, watch in self.optional.items():
            watch.on_change = self._counting(indexes[kind].update)
        self._providers = providers_of(indexes, lambda kind: self.optional[kind].known)
        self._common: object = None

    def refresh(self) -> None:
        """To be called before each pass."""
        self._config.reload()
        self._common = self.engine, self._version, *(w.known for w in self.optional.values())

    @property
    def engine(self) -> Engine:
        return self._config.engine

    def now(self) -> float:
        return self._api.now()

    def around(self, pod: RunningPod) -> Surroundings | None:
        name = pod.namespace
        labels, node = self._namespaces.get(name), self._nodes.get(pod.node)
        unreadable = (*self._ranges.unreadable, *self._quotas.unreadable)
        if labels is None or not self._selector.matches(labels) or node is None:
            return None
        if any(namespace == name for namespace, _ in unreadable):
            return None
        ranges, quotas = self._ranges.values(name), self._quotas.values(name)
        nodes = Nodes([node])
        return Surroundings(labels, ranges, quotas, nodes, {}, self._version, name, self._providers)

    def revision(self, namespace: str) -> object:
        labels, ranges = self._namespaces.get(namespace), self._ranges.values(namespace)
        return self._common, self._revisions[namespace], labels, ranges

    def allocatable(self, node: str) -> Capacity:
        found = self._nodes.get(node)
        return Capacity.of(found.allocatable) if found else NOTHING

    def use(self, pod: RunningPod) -> Mapping[str, PresentUse]:
        return self._use(pod)

    def pause(self) -> None:
        time.sleep(_SECONDS_BETWEEN_RESIZES)

    def _watch(
        self, path: str, read: Callable[[Object], Any], *, optional: bool = False
    ) -> Watched[Any]:
        name = f"resizing-{path.rpartition('/')[2]}"
        return Watched(self._api, path, read, name=name, optional=optional)

    def _counting(self, update: _OnChange) -> _OnChange:
        def on_change(namespace: str, name: str, old: Any, new: Any) -> None:
            update(namespace, name, old, new)
            self._revisions[namespace] += 1

        return on_change

    def _note_version(self) -> None:
        self._version = server_version(self._api)


def _labels(namespace: Object) -> Mapping[str, str]:
    return namespace["metadata"].get("labels") or {}
