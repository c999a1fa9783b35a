"""Surroundings from a fixed set of objects, for running with no cluster."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from policies.core.apiserver.limit_ranges import read_limit_range
from policies.core.apiserver.quotas import read_quota
from policies.core.apiserver.surroundings import Surroundings, read_priority_class
from policies.core.model.lookups import Key
from policies.core.model.nodes import Node, Nodes, read_node
from policies.core.model.operating_system import labels_mean_windows
from policies.core.model.parsing import UnreadableError, read_strings
from policies.core.model.pod import Json, Pod
from policies.core.systems.tekton import TASK_RUN
from policies.core.text import quoted
from webhook.cluster.optional import MANIFEST_KINDS, providers_of
from webhook.cluster.source import UnavailableError
from webhook.documents.load import DocumentError, load_objects, read_file

_READERS: dict[str, Callable[[Json], Any]] = {
    "LimitRange": read_limit_range,
    "ResourceQuota": read_quota,
    "Node": read_node,
    "PriorityClass": read_priority_class,
    TASK_RUN: lambda whole: whole,
    **{each.kind: each.read for each in MANIFEST_KINDS},
}


class StaticSource:
    """Add every object first, then ask. An object with no namespace is in every namespace."""

    def __init__(self) -> None:
        self.labels: dict[str, Mapping[str, str]] = {}
        # By kind and namespace, then by name.
        self._objects: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self._indexes = {each.kind: each.new_index() for each in MANIFEST_KINDS}
        # The kinds of which there may be more objects than were added.
        self.unknown: set[str] = set()
        self._providers = providers_of(self._indexes, lambda kind: kind not in self.unknown)

    def add(self, manifest: Json) -> None:
        """Take in an object; other kinds are ignored. An UnreadableError names the object."""
        try:
            self.take(manifest)
        except UnreadableError as error:
            match manifest:
                case {"metadata": {"name": name}}:
                    raise UnreadableError(f"{manifest['kind']} {quoted(name)}: {error}") from None
            raise UnreadableError(f"a {manifest['kind']}: {error}") from None

    def take(self, manifest: Json) -> None:
        """As `add`, for a caller that names the object in its own messages."""
        try:
            self._add(manifest)
        except KeyError as error:
            raise UnreadableError(f"it lacks the field {error}") from None
        except (TypeError, AttributeError):
            raise UnreadableError("a field has the wrong type") from None

    def _add(self, manifest: Json) -> None:
        kind, metadata = manifest["kind"], manifest.get("metadata") or {}
        if kind == "Namespace":
            self.labels[metadata["name"]] = read_strings(metadata.get("labels"), "labels")
        elif kind in _READERS and (kind != TASK_RUN or "name" in metadata):
            namespace = "" if kind in ("Node", "PriorityClass") else metadata.get("namespace") or ""
            name, value = metadata["name"], _READERS[kind](manifest)
            if index := self._indexes.get(kind):
                index.update(namespace, name, self._objects[kind, namespace].get(name), value)
            self._objects[kind, str(namespace)][name] = value

    def around(self, namespace: str) -> Surroundings:
        def each(kind: str) -> tuple[Any, ...]:
            return tuple((self._objects[kind, ""] | self._objects[kind, namespace]).values())

        return Surroundings(
            labels=self.labels.get(namespace, {}),
            limit_ranges=each("LimitRange"),
            quotas=each("ResourceQuota"),
            nodes=self._nodes,
            priority_classes=self._objects["PriorityClass", ""],
            namespace=namespace,
            providers={TASK_RUN: self._task_run, **self._providers},
        )

    def _task_run(self, namespace: str, key: Key[Json]) -> Json | None:
        own, shared = self._objects[TASK_RUN, namespace], self._objects[TASK_RUN, ""]
        return own.get(key.name) or shared.get(key.name)

    @property
    def nodes(self) -> Collection[Node]:
        return self._objects["Node", ""].values()

    def count_nodes_for(self, pod: Pod) -> int | None:
        """How many nodes the pod can land on, or None if no node is known."""
        nodes = self.nodes
        return sum(Nodes([node]).smallest_cpu(pod) is not None for node in nodes) if nodes else None

    def nodes_with_spare_capacity(self) -> Nodes | None:
        """The nodes as they would be with the controller, if none offers spare capacity yet."""
        nodes = self.nodes
        if not nodes or any(node.offers_spare for node in nodes):
            return None
        return Nodes(n._replace(offers_spare=not labels_mean_windows(n.labels)) for n in nodes)

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self.nodes)

    def start(self) -> None:
        """There is nothing to watch."""

    def unready(self) -> list[str]:
        return []

    async def surroundings(self, namespace: str, deadline: float) -> Surroundings:
        if namespace not in self.labels:
            raise UnavailableError(f"there is no Namespace {quoted(namespace)} in --objects")
        return self.around(namespace)

    async def fetch(self, namespace: str, key: Key[Any], deadline: float) -> Any:
        """The providers in the surroundings have already given all that there is."""


def load_static_source(paths: Iterable[Path]) -> StaticSource:
    source = StaticSource()
    for path in paths:
        try:
            for manifest in load_objects(read_file(path), str(path)):
                source.add(manifest)
        except UnreadableError as error:
            raise DocumentError(f"{path}: {error}") from None
    return source
