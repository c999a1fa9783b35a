"""The pod that Tekton's controller makes for a TaskRun, as far as sizes depend on it."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.parsing import UnreadableError, read_amounts
from policies.core.model.pod import Json
from policies.core.model.quantity import COMPUTE_RESOURCES, MEMORY, ONE, STORAGE, format_quantity
from policies.core.model.resources import SIDES
from policies.core.text import quoted
from webhook.documents.load import DocumentError, load_documents
from webhook.preview.manifests.shapes import check_spelling

# What Tekton v1.13.0 gives its init containers. Other releases leave that to `config-defaults`.
_BUILT_IN_DEFAULTS: Json = {
    name: dict.fromkeys(SIDES, {"cpu": cpu, "memory": memory})  # noqa: RUF024 - never edited
    for name, cpu, memory in (
        ("prepare", "10m", "32Mi"),
        ("place-scripts", "100m", "32Mi"),
        ("working-dir-initializer", "10m", "16Mi"),
    )
}
_DEFAULTS_KEY = "default-container-resource-requirements"
DEFAULTS_ASSUMED = (
    "Tekton's init containers are sized as in v1.13.0; other releases give them no "
    "resources unless configured to, so add Tekton's ConfigMap config-defaults to the input"
)
_FROM_POD_TEMPLATE = (
    "nodeSelector",
    "tolerations",
    "affinity",
    "runtimeClassName",
    "priorityClassName",
    "schedulerName",
)
# One and a half times the default timeout. To a quota, any deadline makes a pod `Terminating`.
_DEADLINE_SECONDS = 5400


def pod_of(task_run: Json) -> dict[str, Any]:
    """Before any defaults. The TaskRun is in v1's terms, and holds its `taskSpec`."""
    metadata, run = task_run["metadata"], task_run["spec"]
    task = run["taskSpec"]
    steps = _containers("step", task["steps"], task.get("stepTemplate"), run.get("stepSpecs"))
    sidecars = _containers("sidecar", task.get("sidecars") or (), None, run.get("sidecarSpecs"))
    _divide_task_level(steps, run.get("computeResources") or {})
    placement = run.get("podTemplate") or {}
    spec = {
        **{key: placement[key] for key in _FROM_POD_TEMPLATE if key in placement},
        "initContainers": [{"name": name} for name in _init_containers(steps, sidecars)],
        "containers": [*steps, *sidecars],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _DEADLINE_SECONDS,
    }
    owner = {"apiVersion": "tekton.dev/v1", "kind": "TaskRun", "name": metadata["name"]}
    identity = {
        "name": f"{metadata['name']}-pod",
        "ownerReferences": [owner | {"controller": True}],
    }
    return {"metadata": metadata | identity, "spec": spec}


def _containers(
    prefix: str, written: Sequence[Json], template: Json | None, overrides: Sequence[Json] | None
) -> list[dict[str, Any]]:
    """A value comes from the run's override, or else the step, or else the step template."""
    by_name = {each.get("name"): each for each in overrides or ()}
    if unknown := by_name.keys() - {each.get("name") for each in written}:
        raise UnreadableError(
            f"it overrides the {prefix} {quoted(min(map(str, unknown)))}, which its task lacks"
        )
    containers = []
    for index, own in enumerate(written):
        name = f"{prefix}-{own.get('name') or f'unnamed-{index}'}"[:63].rstrip("-")
        layers = template or {}, own, by_name.get(own.get("name"), {})
        resources: dict[str, dict[str, Any]] = {side: {} for side in SIDES}
        for layer in layers:
            # v1beta1 calls them `resources`.
            stated = layer.get("computeResources") or layer.get("resources") or {}
            check_spelling({"containers": [{**layer, "name": name, "resources": stated}]})
            for side in SIDES:
                resources[side] |= stated.get(side) or {}
        containers.append(
            {
                "name": name,
                **{key: own.get(key) or layers[0].get(key) for key in ("image", "workingDir")},
                "script": own.get("script"),
                "env": [*(layers[0].get("env") or ()), *(own.get("env") or ())],
                "resources": resources,
            }
        )
    return containers


def _divide_task_level(steps: list[dict[str, Any]], task_level: Json) -> None:
    """Each step gets the task's limits whole, and an equal share of its requests."""
    check_spelling({"containers": [], "resources": task_level})
    requests, limits = (read_amounts(task_level.get(side), f"the task's {side}") for side in SIDES)
    for step in steps if requests or limits else ():
        whole = requests if requests or step["resources"]["requests"] else limits
        shares = {
            r: format_quantity(_share(amount, r, len(steps)), r) for r, amount in whole.items()
        }
        step["resources"] = {"requests": shares, "limits": task_level.get("limits") or {}}


def _share(amount: int, resource: str, steps: int) -> int:
    unit = ONE if resource in (MEMORY, STORAGE) else 1
    return -(-amount // unit) // steps * unit


def _init_containers(steps: Sequence[Json], sidecars: Sequence[Json]) -> Iterator[str]:
    yield "prepare"
    if any(each["script"] for each in (*steps, *sidecars)):
        yield "place-scripts"
    # A workspace's path is still a variable here, and is usually under /workspace.
    directories = (posixpath.normpath(each["workingDir"]) for each in steps if each["workingDir"])
    if any(not each.startswith("/") or each.startswith("/workspace/") for each in directories):
        yield "working-dir-initializer"


def holds_defaults(manifest: Json) -> bool:
    """Knative has a ConfigMap of the same name."""
    match manifest:
        case {"kind": "ConfigMap", "metadata": {"name": "config-defaults", **metadata}}:
            where = str((metadata.get("namespace"), metadata.get("labels")))
            return "tekton-pipelines" in where or _DEFAULTS_KEY in str(manifest.get("data"))
    return False


def read_defaults(config_map: Json) -> Json:
    """By container name, the resources in Tekton's `config-defaults`. Raises UnreadableError."""
    text = (config_map.get("data") or {}).get(_DEFAULTS_KEY) or ""
    try:
        defaults: Any = next(iter(load_documents(text.encode(), _DEFAULTS_KEY)), {})
        for resources in defaults.values():
            for side in SIDES:
                read_amounts((resources or {}).get(side), f"{_DEFAULTS_KEY}: {side}")
    except DocumentError as error:
        raise UnreadableError(str(error)) from None
    except AttributeError:
        raise UnreadableError(f"{_DEFAULTS_KEY} must map names to resources") from None
    return dict(defaults)


def with_defaults(pod: Json, configured: Json | None, surroundings: Surroundings) -> dict[str, Any]:
    """With Tekton's own defaults, and the LimitRanges' default request divided over the steps."""
    defaults = _BUILT_IN_DEFAULTS if configured is None else configured
    steps = sum(each["name"].startswith("step-") for each in pod["spec"]["containers"])
    shares = {}
    for resource in COMPUTE_RESOURCES:
        default = min(filter(None, surroundings.defaults("requests", resource)), default=0)
        if share := max(_share(default, resource, steps), surroundings.least_request(resource)):
            shares[resource] = format_quantity(share, resource)

    def filled(container: Json) -> Json:
        name, resources = container["name"], container.get("resources") or {}
        if not any(resources.values()):
            prefixes = (key for key in defaults if name.startswith(key.removeprefix("prefix-")))
            keys = (name, *(key for key in prefixes if key.startswith("prefix-")), "default")
            resources = next(filter(None, map(defaults.get, keys)), {})
        if name.startswith("step-"):
            written = resources.get("requests") or {}
            amounts = read_amounts(written, f"container {quoted(name)}: requests")
            missing = {r: share for r, share in shares.items() if not amounts.get(r)}
            resources = {**resources, "requests": written | missing}
        return {**container, "resources": resources}

    lists = {key: list(map(filled, pod["spec"][key])) for key in ("initContainers", "containers")}
    return {**pod, "spec": pod["spec"] | lists}
