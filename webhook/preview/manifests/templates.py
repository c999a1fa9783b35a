"""The pod that a Deployment, a Job or the like makes, and how many of them."""

from dataclasses import dataclass, replace
from typing import Any

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.model.workload import Workload
from policies.core.stored.status import Status
from webhook.preview.manifests.given import Given
from webhook.preview.manifests.shapes import check_spelling

# Stands for the characters that the API server adds to a `generateName`.
GENERATED_SUFFIX = "x7k2p"
_TEMPLATE = ("spec", "template")
_PATHS = {"Pod": (), "CronJob": ("spec", "jobTemplate", *_TEMPLATE)}
# Knative adds this container to every pod, with this request unless it is configured otherwise.
_QUEUE_PROXY = {"name": "queue-proxy", "resources": {"requests": {"cpu": "25m"}}}
_HPA_DEFAULT_PERCENT = 80


@dataclass(frozen=True, slots=True)
class Template:
    """One kind of pod that an object of the input leads to."""

    given: Given
    name: str
    # The pod or its template.
    template: dict[str, Any]
    # What makes the pods from the template. The kind is Pod if the template is a whole pod.
    maker: Workload
    # None if the manifest leaves it to an autoscaler, or to the number of nodes.
    replicas: int | None = 1
    # How many of these pods the cluster has already.
    running: int = 0
    # The object of the input that `template` is a part of, if any. `-o yaml` edits it.
    document: Json | None = None
    # For a Tekton pod, the TaskRun that would own it.
    task_run: Json | None = None
    # The HorizontalPodAutoscaler that Knative would make for these pods.
    autoscaler: Json | None = None
    warnings: tuple[str, ...] = ()


def read_template(given: Given, holder: dict[str, Any] | None = None) -> Template:
    """`holder` has the template, if the object itself does not. Raises UnreadableError."""
    kind = given.kind if given.role != "custom workload" else "custom"
    path = _PATHS.get(kind, _TEMPLATE)
    spec = template = holder or given.manifest
    for key in path:
        spec, template = template, template.get(key) or {}
    if not (template.get("spec") or {}).get("containers"):
        raise UnreadableError(f"{'.'.join((*path, 'spec', 'containers'))} is missing or empty")
    check_spelling(template["spec"])
    status = {} if given.role == "review" else given.manifest.get("status") or {}
    replicas, running = pod_counts(kind, given.manifest["spec"] if holder else spec, status)
    if replicas is not None and replicas < 0:
        raise UnreadableError("its number of pods is negative")
    maker = Workload(given.kind, given.name)
    document = holder or given.manifest
    found = Template(given, given.name, template, maker, replicas, running, document)
    return _as_knative_runs_it(found) if kind == "Service" else found


def pod_counts(kind: str, spec: Json, status: Json) -> tuple[int | None, int]:
    """How many pods the object asks for, and how many its status says that it has."""
    if kind == "Pod":
        finished = Status({"status": status}).finished
        return (0, 0) if finished else (1, int(bool(status.get("phase"))))
    if kind == "DaemonSet":
        wanted = status.get("desiredNumberScheduled") or None
        return wanted, status.get("currentNumberScheduled") or 0
    if kind not in ("Job", "CronJob"):
        return spec.get("replicas"), status.get("replicas") or 0
    if any(
        each.get("type") in ("Complete", "Failed") and each.get("status") == "True"
        for each in status.get("conditions") or ()
    ):
        return 0, 0
    at_once = 1 if spec.get("parallelism") is None else spec["parallelism"]
    at_once = min(at_once, spec.get("completions") or at_once)
    return at_once, at_once if status.get("active") else 0


def _as_knative_runs_it(found: Template) -> Template:
    """Knative names the containers, adds its own, and makes a Deployment for each revision."""
    metadata, spec = found.template.get("metadata") or {}, found.template["spec"]
    several = len(spec["containers"]) > 1
    containers = [
        each | {"name": each.get("name") or "user-container" + (f"-{index}" if several else "")}
        for index, each in enumerate(spec["containers"])
    ]
    latest = (found.given.manifest.get("status") or {}).get("latestCreatedRevisionName")
    revision = metadata.get("name") or latest or f"{found.name}-00001"
    labels = (found.given.metadata.get("labels") or {}) | (metadata.get("labels") or {})
    labels |= {"serving.knative.dev/service": found.name}
    notes = metadata.get("annotations") or {}
    least = notes.get("autoscaling.knative.dev/min-scale") or ""
    least = least or notes.get("autoscaling.knative.dev/minScale") or ""
    return replace(
        found,
        template={
            "metadata": metadata | {"labels": labels},
            "spec": spec | {"containers": [*containers, _QUEUE_PROXY]},
        },
        maker=Workload("Deployment", f"{revision}-deployment"),
        replicas=max(int(least[:9]), 1) if least.isdecimal() else 1,
        document=None,
        autoscaler=_knative_autoscaler(notes, found.given.namespace, revision),
    )


def _knative_autoscaler(annotations: Json, namespace: str, revision: str) -> Json | None:
    """Only its HPA class scales on a percentage of a request, and only for CPU."""
    scaler, metric, target = (
        annotations.get(f"autoscaling.knative.dev/{key}") for key in ("class", "metric", "target")
    )
    if scaler != "hpa.autoscaling.knative.dev" or metric not in (None, "cpu"):
        return None
    percent = int(target[:9]) if target and target.isdecimal() else _HPA_DEFAULT_PERCENT
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": revision, "namespace": namespace},
        "spec": {
            "scaleTargetRef": {"kind": "Deployment", "name": f"{revision}-deployment"},
            "targetCPUUtilizationPercentage": percent,
        },
    }
