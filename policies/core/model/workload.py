"""A workload: what all the replicas, or all the runs, of one thing belong to."""

import hashlib
import re
from typing import NamedTuple

from policies.core.model.pod import Json, Pod

_LONGEST_WORKLOAD = 320
# A CronJob names its Jobs by the minute since 1970. Dates such as 20260131 are below this range.
_CRON_SUFFIX = re.compile(r"-(?:2[5-9]|[3-9][0-9])[0-9]{6}$")
# By the kind that manages a ReplicaSet, the label with the hash that ends the ReplicaSet's name.
_HASH_LABELS = {"Rollout": "rollouts-pod-template-hash", "Deployment": "pod-template-hash"}


class Workload(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        """Names of histories and places in a roll-out are hashed from this, so it cannot change."""
        return f"{self.kind}/{self.name}"

    def shortened(self) -> "Workload":
        """An annotation can make a name of any length. A digest keeps long ones apart."""
        if len(self.kind) + len(self.name) < _LONGEST_WORKLOAD:
            return self
        digest = hashlib.sha256(str(self).encode(errors="replace")).hexdigest()[:10]
        kind, _, name = str(self)[:200].partition("/")
        return Workload(kind, f"{name}...{digest}")


def owner_of(pod: Pod) -> Workload:
    """The Kubernetes object behind the pod, which is what an autoscaler targets."""
    if (owner := controller_of(pod)) is None:
        prefix = str(pod.metadata.get("generateName") or "").rstrip("-.")
        return Workload("Pod", prefix or str(pod.metadata.get("name") or ""))
    if owner.kind == "ReplicaSet":
        for kind, label in _HASH_LABELS.items():
            if label in pod.labels and owner.name.endswith(suffix := f"-{pod.labels[label]}"):
                return Workload(kind, owner.name.removesuffix(suffix))
    if owner.kind == "Job" and _CRON_SUFFIX.search(owner.name):
        return Workload("CronJob", _CRON_SUFFIX.sub("", owner.name))
    if config := pod.annotations.get("openshift.io/deployment-config.name"):
        return Workload("DeploymentConfig", config)
    return owner


def controller_of(pod: Pod) -> Workload | None:
    """The object that directly manages the pod. A static pod's Node does not count."""
    references: list[Json] = pod.metadata.get("ownerReferences") or []
    for owner in references:
        if owner.get("controller") and owner.get("kind") != "Node":
            return Workload(str(owner.get("kind")), str(owner.get("name")))
    return None


def is_service(pod: Pod) -> bool:
    """Whether the pod runs until it is replaced. Any other pod is one run of a job."""
    return (pod.spec.get("restartPolicy") or "Always") == "Always"
