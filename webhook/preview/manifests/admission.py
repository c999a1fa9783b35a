"""From a manifest to the pod that the API server would send to podfit."""

from collections.abc import Mapping
from typing import Any

from policies.core.apiserver.defaulting import with_limit_range_defaults, with_pod_level_defaults
from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.parsing import read_pod
from policies.core.model.pod import Json
from policies.core.model.quantity import format_quantity
from policies.core.model.resources import POD_LEVEL, Field
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.tekton.pod import with_defaults
from webhook.preview.manifests.templates import GENERATED_SUFFIX, Template
from webhook.preview.sizes import differences, unscheduled

# Stand-ins for the parts of a name that differ by revision, and by run of a CronJob.
_HASH, _MINUTE = "5d4f7c9b8", 30000000
_HASH_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
# What the DaemonSet controller lets its pods tolerate.
_NODE_CONDITIONS = (
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
)


def as_sent(workload: Template, surroundings: Surroundings, inputs: Inputs) -> Json:
    """After its controller, defaulting, LimitRanger, Priority and RuntimeClass, in that order."""
    template = workload.template
    if workload.task_run:
        template = with_defaults(template, inputs.tekton_defaults, surroundings)
    metadata, spec = _pod_metadata(workload), dict(template["spec"])
    for key in spec.keys() & {"initContainers", "containers"}:
        spec[key] = [dict(container) for container in spec[key] or ()]
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    tolerations = list(spec.get("tolerations") or ())
    if workload.maker.kind == "DaemonSet":
        keys = (f"node.kubernetes.io/{condition}" for condition in _NODE_CONDITIONS)
        tolerations += ({"key": key, "operator": "Exists"} for key in keys)

    written = read_pod(manifest)
    defaulted = with_pod_level_defaults(written)
    defaulted = with_limit_range_defaults(defaulted, surroundings.limit_ranges)
    write_amounts(spec, differences(written, defaulted))

    priority = surroundings.priority(written.priority.class_name)
    if priority and spec.get("priority") is None:
        spec |= zip(("priorityClassName", "priority", "preemptionPolicy"), priority, strict=True)
    if runtime_class := inputs.runtime_classes.get(spec.get("runtimeClassName") or ""):
        scheduling = runtime_class.get("scheduling") or {}
        selector = (spec.get("nodeSelector") or {}) | (scheduling.get("nodeSelector") or {})
        spec["nodeSelector"] = selector
        spec["overhead"] = (runtime_class.get("overhead") or {}).get("podFixed")
        tolerations += scheduling.get("tolerations") or ()
    spec["tolerations"] = tolerations
    return unscheduled(manifest) if workload.template.get("status") else manifest


def _pod_metadata(workload: Template) -> dict[str, Any]:
    """With the owner, name and labels by which podfit knows the pod in a cluster."""
    metadata: dict[str, Any] = workload.template.get("metadata") or {}
    kind, name = workload.maker
    if kind == "Pod":
        return metadata
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    if kind in _HASH_LABELS:
        kind, name, labels = "ReplicaSet", f"{name}-{_HASH}", labels | {_HASH_LABELS[kind]: _HASH}
    elif kind == "CronJob":
        kind, name = "Job", f"{name}-{_MINUTE}"
    elif kind == "Job" and not workload.given.metadata.get("name"):
        name += GENERATED_SUFFIX
    elif kind == "DeploymentConfig":
        annotations = annotations | {"openshift.io/deployment-config.name": name}
        kind, name = "ReplicationController", f"{name}-1"
    return {
        "name": f"{name}-0" if kind == "StatefulSet" else None,
        "generateName": f"{name}-",
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [{"kind": kind, "name": name, "controller": True}],
    }


def write_amounts(spec: dict[str, Any], amounts: Mapping[Field, int | None]) -> None:
    """Set these values in a pod's spec; None removes one. `resources` are replaced, not edited."""
    containers = (*(spec.get("initContainers") or ()), *spec["containers"])
    holders = {container["name"]: container for container in containers} | {POD_LEVEL: spec}
    for (name, side, resource), amount in amounts.items():
        resources = holders[name]["resources"] = dict(holders[name].get("resources") or {})
        values = resources[side] = dict(resources.get(side) or {})
        if amount is None:
            values.pop(resource, None)
        else:
            values[resource] = format_quantity(amount, resource)
        if not values:
            del resources[side]
