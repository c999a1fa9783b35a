"""Telling what part an object plays in `explain`, and noticing kinds that are mistyped."""

import unicodedata
from difflib import get_close_matches
from functools import lru_cache

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.text import quoted
from webhook.cluster.optional import MANIFEST_KINDS
from webhook.preview.manifests import shapes
from webhook.preview.manifests.given import Role
from webhook.preview.manifests.tekton import shapes as tekton_shapes
from webhook.preview.manifests.tekton.pod import holds_defaults

# By kind, its API group. Other projects reuse these names, as in Volcano's Job or Longhorn's Node.
_WORKLOADS = {
    **dict.fromkeys(("Pod", "ReplicationController"), ""),
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps"),
    **dict.fromkeys(("Job", "CronJob"), "batch"),
}
_SURROUNDINGS = {
    **dict.fromkeys(("Namespace", "LimitRange", "ResourceQuota", "Node"), ""),
    "PriorityClass": "scheduling.k8s.io",
    "RuntimeClass": "node.k8s.io",
    **{each.kind: each.path.split("/")[2] for each in MANIFEST_KINDS},
}
# By API group, the custom resources that podfit knows.
_CUSTOM: dict[str, tuple[str, ...]] = {
    "tekton.dev": tekton_shapes.KINDS,
    "argoproj.io": ("Rollout",),
    "apps.openshift.io": ("DeploymentConfig",),
    "serving.knative.dev": ("Service",),
}
_GROUPS = (
    _WORKLOADS | _SURROUNDINGS | {"TaskRun": "tekton.dev", "AdmissionReview": "admission.k8s.io"}
)
# How similar a kind must be to count as a typo. No real kind in these groups is this close.
_LIKENESS = 0.85
_NOT_SEARCHED = ("metadata", "status", "data", "stringData")


def _group_of(manifest: Json) -> str:
    return str(manifest.get("apiVersion") or "").rpartition("/")[0]


def role_of(manifest: Json) -> Role:
    """Raises UnreadableError for a built-in kind that is mistyped."""
    kind = manifest["kind"]
    if kind in _CUSTOM.get(group := _group_of(manifest), ()):
        return "tekton" if group == "tekton.dev" else "workload"
    if _nearest(kind, _CUSTOM.get(group, ())):
        return "other"
    if _is_known(manifest):
        if kind == "AdmissionReview":
            return "review"
        return "workload" if kind in _WORKLOADS else "surroundings"
    match manifest:
        case {"spec": {"template": {"spec": {"containers": [_, *_]}}}}:
            return "custom workload"
    return "surroundings" if holds_defaults(manifest) else "other"


def check(manifest: Json, role: Role) -> None:
    """Raises UnreadableError if a field that podfit reads is not as its kind has it."""
    if role == "tekton":
        shape = tekton_shapes.shape_of(manifest["kind"], manifest["apiVersion"])
    else:
        shape = shapes.shape_of("" if role == "custom workload" else manifest["kind"], role)
    shapes.check_shape(manifest, shape)


def why_skipped(manifest: Json) -> str | None:
    """For an object that podfit does not know, the reason to tell the user about it, if any."""
    kind = manifest["kind"]
    if isinstance(manifest.get("items"), list):
        return "it has `items`, but only a kind that ends in `List` is opened; did you mean List?"
    if near := _nearest(kind, _CUSTOM.get(group := _group_of(manifest), ())):
        return f"{group} has no such kind; did you mean {near}?"
    if kind == "Kustomization" and group in ("", "kustomize.config.k8s.io"):
        return "its files are not the final manifests; pipe in `kustomize build` of its folder"
    for home, kinds in _CUSTOM.items():
        # The name of a custom resource's group always has a dot.
        if kind in kinds and kind != "Service" and "." not in group:
            return f"this kind is in the group {home}, which its apiVersion does not name"
    if _holds_containers([v for key, v in manifest.items() if key not in _NOT_SEARCHED]):
        return "it seems to describe containers, but podfit cannot tell what pods it makes"
    return None


def _holds_containers(value: object) -> bool:
    match value:
        case {"containers": [dict(), *_]} | {"image": str()}:
            return True
        case {"kind": "PipelineRun" | "TaskRun", "spec": dict()}:
            return True
        case {"resources": {"requests": dict(amounts)} | {"limits": dict(amounts)}} if (
            amounts.keys() & {"cpu", "memory"}
        ):
            return True
        case dict():
            return any(map(_holds_containers, value.values()))
    return isinstance(value, list) and any(map(_holds_containers, value))


@lru_cache(1024)
def _nearest(written: str, kinds: tuple[str, ...]) -> str | None:
    plain = unicodedata.normalize("NFKC", written[:100]).strip().lower()
    by_lower_case = {kind.lower(): kind for kind in kinds}
    matches = get_close_matches(plain, by_lower_case, 1, _LIKENESS)
    return by_lower_case[matches[0]] if matches else None


def _is_known(manifest: Json) -> bool:
    if (kind := _nearest(manifest["kind"], tuple(_GROUPS))) is None:
        return False
    version, group = manifest.get("apiVersion"), _group_of(manifest)
    if not version or not isinstance(version, str):
        raise UnreadableError("it has no apiVersion")
    if group != _GROUPS[kind]:
        if "." in group or kind != manifest["kind"]:
            return False
        expected = f"the group {_GROUPS[kind]}" if _GROUPS[kind] else "v1"
        raise UnreadableError(
            f"its apiVersion is {quoted(version)}, but this kind is in {expected}"
        )
    if kind != manifest["kind"]:
        raise UnreadableError(f"there is no such kind; did you mean {kind}?")
    return True
