"""An object that a pod belongs to, with the UID by which `kubectl describe` finds its Events."""

from typing import NamedTuple

from policies.core.model.pod import Json, Pod
from policies.core.model.workload import controller_of


class Owner(NamedTuple):
    api_version: str
    kind: str
    name: str
    uid: str

    @classmethod
    def of(cls, metadata: Json) -> "Owner | None":
        """The controller of an object."""
        for each in metadata.get("ownerReferences") or ():
            if each.get("controller"):
                return cls(each["apiVersion"], each["kind"], each["name"], each["uid"])
        return None


def event_target(pod: Pod) -> Owner:
    """The controller of a pod that the API server has stored, or else the pod itself."""
    itself = Owner("v1", "Pod", pod.metadata["name"], pod.metadata["uid"])
    return (controller_of(pod) and Owner.of(pod.metadata)) or itself
