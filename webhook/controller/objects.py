"""Naming the objects that the controller acts on, and reading their times."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from policies.core.pod import Json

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


def read_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def start_time(pod: Json) -> float:
    """When a kubelet took the pod, or when it was created if none has yet."""
    status = pod.get("status") or {}
    return read_time(status.get("startTime") or pod["metadata"]["creationTimestamp"])


def now_text() -> str:
    """With the six decimals that a MicroTime must have."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
