"""The objects whose pod templates a patch can change."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, reduce
from typing import NamedTuple

from policies.core.model.parsing import read_pod
from policies.core.model.pod import Json, Pod
from policies.core.model.resources import Field
from policies.core.model.workload import Workload
from webhook.cluster.reader import ClusterReader
from webhook.preview.surge import surge_pods

_TEMPLATE = ("spec", "template")


class Patchable(NamedTuple):
    """A kind whose containers kustomize merges by name. In any other it replaces the list."""

    api_version: str
    template_path: tuple[str, ...]
    # The kind that keeps its earlier templates, and where that has them.
    revision_kind: str
    revision_path: tuple[str, ...]


PATCHABLE = {
    "Deployment": Patchable("apps/v1", _TEMPLATE, "ReplicaSet", _TEMPLATE),
    "StatefulSet": Patchable("apps/v1", _TEMPLATE, "ControllerRevision", ("data", *_TEMPLATE)),
    "DaemonSet": Patchable("apps/v1", _TEMPLATE, "ControllerRevision", ("data", *_TEMPLATE)),
    "CronJob": Patchable("batch/v1", ("spec", "jobTemplate", *_TEMPLATE), "Job", _TEMPLATE),
}


class UnpatchableError(Exception):
    """The message says why no patch can give the workload its sizes."""


class TemplateOwner(NamedTuple):
    uid: str
    template: Pod
    # How many pods it has, and how many more during a rollout.
    replicas: int
    surge: int
    # The object that makes it, if one does.
    maker: str | None


class Owners:
    """Those of one namespace. Each kind is listed once, when it is first needed."""

    def __init__(self, cluster: ClusterReader, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._of_kind, self._highest = cache(self._list), cache(self._list_highest)

    def find(self, workload: Workload) -> TemplateOwner:
        """Raises UnpatchableError."""
        kind, name = workload
        if kind in ("Pod", "Job"):
            raise UnpatchableError(f"the requests of a {kind} cannot be changed by applying it")
        if kind not in PATCHABLE:
            raise UnpatchableError(f"kustomize cannot patch the containers of a {kind}")
        if (found := self._of_kind(kind).get(name)) is None:
            raise UnpatchableError(f"the {kind} has gone, or you may not read it")
        if found.maker:
            raise UnpatchableError(f"{found.maker} makes it, so its requests are set there")
        return found

    def highest_requests(self, kind: str, owner: TemplateOwner) -> Mapping[Field, int]:
        """Over the revisions of its template that the cluster still has."""
        return self._highest(kind).get(owner.uid, {})

    def _list(self, kind: str) -> dict[str, TemplateOwner]:
        found = self._cluster.of_kind(PATCHABLE[kind].api_version, kind, self._namespace)
        return {each["metadata"]["name"]: _read_owner(kind, each) for each in found}

    def _list_highest(self, kind: str) -> dict[str, dict[Field, int]]:
        version, _, revision_kind, path = PATCHABLE[kind]
        highest = defaultdict[str, dict[Field, int]](dict)
        for revision in self._cluster.of_kind(version, revision_kind, self._namespace):
            if (owner := _controller(revision)) and owner["kind"] == kind:
                known = highest[owner["uid"]]
                for container in _template(revision, path).containers:
                    for resource, amount in container.requests.items():
                        field = Field(container.name, "requests", resource)
                        known[field] = max(known.get(field, 0), amount)
        return highest


def _read_owner(kind: str, manifest: Json) -> TemplateOwner:
    spec, status, maker = manifest["spec"], manifest.get("status") or {}, _controller(manifest)
    replicas = spec.get("replicas") or status.get("desiredNumberScheduled") or 1
    return TemplateOwner(
        manifest["metadata"]["uid"],
        _template(manifest, PATCHABLE[kind].template_path),
        replicas,
        surge_pods(kind, spec, replicas),
        f"{maker['kind']} {maker['name']}" if maker else None,
    )


def _template(manifest: Json, path: tuple[str, ...]) -> Pod:
    return read_pod(reduce(lambda at, key: at[key], path, manifest))


def _controller(manifest: Json) -> Json | None:
    references = manifest["metadata"].get("ownerReferences") or ()
    return next((each for each in references if each.get("controller")), None)
