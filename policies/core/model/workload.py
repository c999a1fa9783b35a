"""A workload: what all the replicas, or all the runs, of one thing belong to."""

from typing import NamedTuple

from policies.core.model.pod import Json, Pod


class Workload(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        """Names of histories and places in a roll-out are hashed from this, so it cannot change."""
        return f"{self.kind}/{self.name}"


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
