"""The objects that `explain` was given, sorted by the part that they play."""

from collections.abc import Iterable
from typing import Any

from policies.core.model.parsing import UnreadableError, read_amounts
from policies.core.model.pod import Json, Pod
from policies.core.model.pod_sets import POD_SET_KINDS
from policies.core.text import quoted
from webhook.cluster.static import StaticSource
from webhook.documents.load import HELM_ADVICE, DocumentError, objects_in
from webhook.preview.manifests.files import Files
from webhook.preview.manifests.given import Given, MissingReferenceError
from webhook.preview.manifests.kinds import check, role_of, why_skipped
from webhook.preview.manifests.tekton.pod import read_defaults

_PLACEMENT = ("nodeName", "nodeSelector", "affinity", "tolerations", "os")


class Inputs:
    """What cannot be read is noted in `errors`, and what cannot be sized in `skipped`."""

    def __init__(self, paths: Iterable[str], namespace: str | None) -> None:
        self.documents: list[Any] = []
        # The objects that make pods, or that Tekton makes pods from.
        self.makers: list[Given] = []
        self.objects = StaticSource()
        # The manifests behind `objects`, by kind, namespace and name.
        self.surroundings: dict[tuple[str, str, str], Json] = {}
        self.runtime_classes: dict[str, Json] = {}
        # What Tekton's ConfigMap `config-defaults` gives containers that have no resources.
        self.tekton_defaults: Json | None = None
        self.skipped: list[tuple[Given, str]] = []
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self._node_counts: dict[str, int | None] = {}
        for source, (document, place) in Files(self.errors, self.warnings).documents(paths):
            self.documents.append(document)
            try:
                for manifest in objects_in(document, place):
                    self._add(Given(manifest, "other", source, place))
            except DocumentError as error:
                self.errors.append(str(error))
        if not self.documents and not self.errors:
            # What a failed `helm template` leaves in a pipe must not pass for "nothing changes".
            self.errors.append("the input is empty")
        only = list(self.objects.labels)
        # For the objects that name none. Empty if nothing in the input or the flags decides it.
        self.namespace = namespace or (only[0] if len(only) == 1 else "")

    def reject(self, given: Given, error: Exception) -> None:
        """A custom resource may mean something else by a field, so its oddities are no error."""
        if given.role == "custom workload" or isinstance(error, MissingReferenceError):
            self.skipped.append((given, str(error)))
            return
        advice = f" ({HELM_ADVICE})" if "{{" in str(error) else ""
        what = f"{given.kind} {quoted(given.name)}" if given.name else given.kind
        self.errors.append(f"{given.place}: {what}: {error}{advice}")

    def count_nodes(self, pod: Pod) -> int | None:
        """The nodes that the pod can land on. Pods that are placed alike share one search."""
        key = repr((pod.charged("requests"), *map(pod.spec.get, _PLACEMENT)))
        if key not in self._node_counts:
            self._node_counts[key] = self.objects.count_nodes_for(pod)
        return self._node_counts[key]

    def add_surrounding(self, manifest: Json) -> None:
        """Raises UnreadableError."""
        kind, metadata = manifest["kind"], manifest.get("metadata") or {}
        name = metadata.get("name") or ""
        if kind == "RuntimeClass":
            read_amounts((manifest.get("overhead") or {}).get("podFixed"), "overhead")
            self.runtime_classes[name] = manifest
        elif kind == "ConfigMap":
            self.tekton_defaults = read_defaults(manifest)
        self.objects.take(manifest)
        self.surroundings[kind, metadata.get("namespace") or "", name] = manifest

    def _add(self, given: Given) -> None:
        try:
            given = given._replace(role=role_of(given.manifest))
            if given.role == "other":
                self.skipped += [(given, why)] if (why := why_skipped(given.manifest)) else []
                return
            check(given.manifest, given.role)
            if given.role == "review":
                self._add_review(given)
            elif given.role != "surroundings":
                self.makers.append(given._replace(namespace=given.metadata.get("namespace") or ""))
            is_task_run = (given.role, given.kind) == ("tekton", "TaskRun")
            if given.role == "surroundings" or is_task_run or _is_pod_set(given):
                self.add_surrounding(given.manifest)
        except UnreadableError as error:
            self.reject(given, error)

    def _add_review(self, review: Given) -> None:
        request = review.manifest.get("request") or {}
        pod = review._replace(manifest=request.get("object") or {})
        if pod.manifest.get("kind") == "Pod" and request.get("operation") == "CREATE":
            check(pod.manifest, "workload")
            namespace = request.get("namespace") or pod.metadata.get("namespace") or ""
            self.makers.append(pod._replace(namespace=namespace))
        else:
            self.warnings.append(f"{review.place}: this review is not of a new pod, and is ignored")


def _is_pod_set(given: Given) -> bool:
    """No autoscaler can aim at an object that has only a `generateName`."""
    return (
        given.role == "workload"
        and given.kind in POD_SET_KINDS
        and bool(given.metadata.get("name"))
    )
