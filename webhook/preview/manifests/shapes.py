"""The types of the fields that podfit reads. In a cluster the API server has checked them."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.model.quantity import COMPUTE_RESOURCES
from policies.core.model.resources import SIDES, is_hugepages
from policies.core.text import advice, quoted, shortened

# A type, a list of one shape, or a mapping from keys to shapes.
Shape = Any

_FIELD_TYPOS = {
    "initContainers": r"(?i)init[-_ ]?containers?",
    "resources": r"(?i)res+o[a-z]{2,7}",
    "computeResources": r"(?i)compute[-_ ]?res[a-z]*",
}
_STRINGS = dict[str, str | None]
_REQUIREMENTS = [{"key": str, "operator": str, "values": [str]}]
_FIELD_REFERENCE = {"resourceFieldRef": {"containerName": str, "resource": str}}
_DOWNWARD = {"downwardAPI": {"items": [_FIELD_REFERENCE]}}
RESOURCES = {"requests": dict, "limits": dict, "claims": list}
ENV = [{"valueFrom": _FIELD_REFERENCE}]
_CONTAINERS = [{"name": str, "image": str, "resources": RESOURCES, "env": ENV}]
_TOLERATIONS = [dict.fromkeys(("key", "operator", "value", "effect"), str)]
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_POD_AFFINITY = {
    _REQUIRED: [dict],
    "preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": dict}],
}
_NODE_TERMS = [{"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}]
_METRIC = {"name": str, "container": str, "target": {"averageUtilization": int}}

METADATA = {
    **dict.fromkeys(("name", "generateName", "namespace"), str),
    "labels": _STRINGS,
    "annotations": _STRINGS,
    "ownerReferences": [{"kind": str, "name": str}],
    "managedFields": [{"fieldsV1": {"f:spec": dict}}],
}
POD = {
    "metadata": METADATA,
    "spec": {
        **dict.fromkeys(("nodeName", "priorityClassName", "runtimeClassName"), str),
        "containers": _CONTAINERS,
        "initContainers": _CONTAINERS,
        "resources": RESOURCES,
        "priority": int,
        "os": {"name": str},
        "nodeSelector": _STRINGS,
        "tolerations": _TOLERATIONS,
        "volumes": [{**_DOWNWARD, "projected": {"sources": [_DOWNWARD]}}],
        "affinity": {
            "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": _NODE_TERMS}},
            "podAffinity": _POD_AFFINITY,
            "podAntiAffinity": _POD_AFFINITY,
        },
    },
}
_SHAPES: dict[str, dict[str, Shape]] = {
    "Pod": {**POD, "status": dict},
    "AdmissionReview": {"request": {"namespace": str, "object": dict}},
    "LimitRange": {"spec": {"limits": [{"type": str}]}},
    "ResourceQuota": {
        "spec": {"scopes": [str], "scopeSelector": {"matchExpressions": _REQUIREMENTS}},
        "status": dict,
    },
    "Node": {"spec": {"taints": _TOLERATIONS}, "status": dict},
    "PriorityClass": {"value": int, "globalDefault": bool, "preemptionPolicy": str},
    "RuntimeClass": {
        "overhead": {"podFixed": dict},
        "scheduling": {"nodeSelector": _STRINGS, "tolerations": _TOLERATIONS},
    },
    "ConfigMap": {"data": _STRINGS},
    "ScaledObject": {
        "spec": {
            "scaleTargetRef": _STRINGS,
            "minReplicaCount": int,
            "triggers": [{"type": str, "metadata": {"containerName": str}}],
        }
    },
    "VerticalPodAutoscaler": {
        "spec": {
            "targetRef": _STRINGS,
            "resourcePolicy": {"containerPolicies": [{"controlledResources": [str]}]},
        }
    },
    "HorizontalPodAutoscaler": {
        "spec": {
            "scaleTargetRef": _STRINGS,
            "minReplicas": int,
            "targetCPUUtilizationPercentage": int,
            "metrics": [{"resource": _METRIC, "containerResource": _METRIC}],
        }
    },
}

_JOB_OR_SET = {**dict.fromkeys(("replicas", "parallelism", "completions"), int), "template": POD}
_COUNTS = dict.fromkeys(("replicas", "desiredNumberScheduled", "currentNumberScheduled"), int)
_CONTROLLER = {
    "spec": {**_JOB_OR_SET, "jobTemplate": {"spec": _JOB_OR_SET}, "workloadRef": _STRINGS},
    "status": {**_COUNTS, "conditions": [dict], "latestCreatedRevisionName": str},
}


@cache
def shape_of(kind: str, role: str) -> TypeAdapter[Any]:
    return shaped(_SHAPES.get(kind, _CONTROLLER if role.endswith("workload") else {}))


def shaped(shape: Shape) -> TypeAdapter[Any]:
    return TypeAdapter(_as_type({"metadata": METADATA, **shape}))


def refused(why: str, is_wrong: Callable[[Any], bool]) -> Shape:
    def check(value: object) -> None:
        if is_wrong(value):
            raise ValueError(why)

    return Annotated[Any, AfterValidator(check)]


def _as_type(shape: Shape) -> Any:
    """As in the API server, every field may be absent or null, and others may stand beside it."""
    if isinstance(shape, list):
        return list[_as_type(shape[0])]  # type: ignore[misc]
    if isinstance(shape, dict):
        fields = {key: _as_type(inner) | None for key, inner in shape.items()}
        return TypedDict("Fields", fields, total=False)  # type: ignore[operator]
    return shape


def check_shape(manifest: Json, shape: TypeAdapter[Any]) -> None:
    """Raises UnreadableError."""
    try:
        shape.validate_python(manifest, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
        if why := first.get("ctx", {}).get("error"):
            raise UnreadableError(f"{path[1:]} {why}") from None
        wanted = first["msg"].removeprefix("Input should be a valid ")
        found = shortened(json.dumps(first["input"]), 40)
        hint = "; quote it" if wanted == "string" and found[0] not in "[{" else ""
        raise UnreadableError(
            f"{path[1:]} is {found}, but must be a valid {wanted}{hint}"
        ) from None


def check_spelling(spec: Json) -> None:
    """kubectl refuses these typos. If podfit ignored them, it would see a pod with no resources."""
    for holder in (spec, *(spec.get("initContainers") or ()), *spec["containers"]):
        for typo in _typos(holder):
            where = "the pod" if holder is spec else f"container {quoted(holder.get('name'))}"
            raise UnreadableError(f"{where}: {typo}")


def _typos(holder: Json) -> Iterator[str]:
    if "$patch" in holder:
        yield "it has `$patch`, so this is a patch; pipe in `kustomize build` of its folder"
    for key in holder:
        if key in SIDES:
            yield f"`{key}` belongs under `resources`; indent it"
        for field, typo in _FIELD_TYPOS.items():
            if key != field and re.fullmatch(typo, key):
                yield f"unknown field {quoted(key)}; did you mean {field}?"
    for side, values in (holder.get("resources") or {}).items():
        if side not in RESOURCES:
            yield f"unknown field {quoted(side)} in resources; {advice(side, SIDES)}"
        for name in values or () if side in SIDES else ():
            if name not in COMPUTE_RESOURCES and "/" not in name and not is_hugepages(name):
                yield f"{quoted(name)} is not a resource; {advice(name, COMPUTE_RESOURCES)}"
