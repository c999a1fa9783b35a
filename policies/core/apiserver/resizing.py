"""Whether a running pod can be resized in place."""

from policies.core.apiserver.defaulting import with_limit_range_defaults
from policies.core.apiserver.surroundings import Surroundings
from policies.core.apiserver.validation import refusals
from policies.core.model.pod import Pod

RESIZE_SINCE = (1, 33)


def resize_obstacle(
    pod: Pod, surroundings: Surroundings, resized: str = "resized back"
) -> tuple[str, bool] | None:
    """Why a resize to this pod's sizes would be refused, and whether that is worth a warning."""
    if surroundings.kubernetes_version < RESIZE_SINCE:
        return f"before Kubernetes 1.33 a pod cannot be {resized}", True
    if pod.is_windows:
        return f"a Windows pod cannot be {resized}", True
    if pod.pod_level is not None:
        return f"a pod with pod-level resources cannot be {resized}", True
    if pod.has_claims:
        return f"a pod with resource claims cannot be {resized}", True
    if pod.is_managed_by_kueue:
        return f"Kueue manages the pod, and would delete it when it is {resized}", True
    versions = (node.kubelet_version for node in surroundings.nodes.accepting(pod))
    if any(version and version < RESIZE_SINCE for version in versions):
        return "it can land on a node whose kubelet is older than 1.33 and cannot resize it", True
    if with_limit_range_defaults(pod, surroundings.limit_ranges) is not pod:
        # No warning: a container that a webhook has just added lacks them in the first call only.
        return (
            f"the pod lacks a value that a LimitRange defaults, so it cannot be {resized}",
            False,
        )
    if refusal := next(refusals(pod, surroundings), None):
        return f"the pod could not be {resized}: {refusal.why}", False
    return None
