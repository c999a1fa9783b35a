"""From the objects of the input to the pods that they lead to, each counted once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from policies.core.model.parsing import UnreadableError
from webhook.preview.manifests.given import Given, MissingReferenceError
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.kinds import check
from webhook.preview.manifests.tekton.runs import templates_of
from webhook.preview.manifests.templates import Template, read_template

# From an apiVersion, kind, namespace and name to the cluster's object, if there is one.
Fetch = Callable[[str, str, str, str], dict[str, Any] | None]


class Workloads:
    """Follows references between objects, and leaves out those whose pods another one makes."""

    def __init__(self, inputs: Inputs, fetch: Fetch | None) -> None:
        self._inputs, self._fetch = inputs, fetch
        self._named = {_identity(each): each for each in inputs.makers}
        self._referred_to: set[int] = set()
        namespace = inputs.namespace or "default"
        makers = [each._replace(namespace=each.namespace or namespace) for each in inputs.makers]
        # What Tekton has already made of a run is more exact than podfit's own idea of it.
        started = {(each.namespace, *each.controller) for each in makers if each.controller}
        controllers = {_identity(each) for each in makers if each.role != "tekton"}

        def is_covered(each: Given) -> bool:
            if each.role == "tekton":
                return _identity(each) in started
            owner = each.controller if each.role != "review" else None
            return owner is not None and (each.namespace, *owner) in controllers

        read = [(each, self._try(each)) for each in makers if not is_covered(each)]
        for each in makers:
            if each.role == "tekton" and is_covered(each):
                self._try(each)  # Only to learn which Tasks and Pipelines it refers to.
        kept = [row for row in read if id(row[0].manifest) not in self._referred_to]
        self.templates: list[Template] = []
        self.left_out = len(makers) - len(kept)
        for given, results in kept:
            for found in results:
                if isinstance(found, Exception):
                    inputs.reject(given, found)
                    continue
                self.templates.append(found)
                if found.autoscaler:
                    inputs.add_surrounding(found.autoscaler)

    def _try(self, given: Given) -> list[Template | Exception]:
        try:
            return list(self._read(given))
        except (UnreadableError, MissingReferenceError) as error:
            return [error]

    def _read(self, given: Given) -> Iterator[Template | Exception]:
        def find(api_version: str, kind: str, name: str, namespace: str) -> dict[str, Any]:
            return self._find(api_version, kind, namespace or given.namespace, name)

        reference = (given.manifest.get("spec") or {}).get("workloadRef")
        if given.role == "tekton":
            yield from templates_of(given, find)
        elif (given.role, given.kind) == ("workload", "Rollout") and reference:
            kind, name = reference.get("kind") or "Deployment", reference.get("name") or ""
            holder = find(reference.get("apiVersion") or "apps/v1", kind, name, "")
            scaled_down = reference.get("scaleDown") in ("onsuccess", "progressively")
            if not scaled_down and (holder.get("spec") or {}).get("replicas") != 0:
                # Its own pods run beside the Rollout's, so it is sized and edited for itself.
                self._referred_to.discard(id(holder))
            document = holder if id(holder) in self._referred_to else None
            yield replace(read_template(given, holder), document=document)
        else:
            yield read_template(given)

    def _find(self, api_version: str, kind: str, namespace: str, name: str) -> dict[str, Any]:
        for where in (namespace, ""):
            if found := self._named.get((where, kind, name)):
                self._referred_to.add(id(found.manifest))
                return found.manifest
        if self._fetch and (fetched := self._fetch(api_version, kind, namespace, name)):
            check(fetched, "tekton" if "tekton" in api_version else "workload")
            return fetched
        where = "neither in the input nor readable in the cluster"
        where = where if self._fetch else "not in the input"
        raise MissingReferenceError(f"it refers to {kind} {name}, which is {where}")


def _identity(given: Given) -> tuple[str, str, str]:
    return given.namespace, given.kind, given.name
