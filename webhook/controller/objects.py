"""Naming the objects that the controller acts on."""

from typing import Literal, NamedTuple

from policies.core.model.pod import Json

MERGE_PATCH = "application/merge-patch+json"
NOT_FOUND, CONFLICT = 404, 409


class Ref(NamedTuple):
    kind: Literal["Pod", "Node"]
    namespace: str
    name: str
    uid: str

    @property
    def path(self) -> str:
        if self.kind == "Node":
            return f"/api/v1/nodes/{self.name}"
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def read_ref(kind: Literal["Pod", "Node"], manifest: Json) -> Ref:
    metadata = manifest["metadata"]
    return Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"])
