"""One object of the input, with its file and its place in that file."""

from typing import Any, Literal, NamedTuple

from policies.core.model.pod import Json

Role = Literal["workload", "custom workload", "tekton", "review", "surroundings", "other"]


class MissingReferenceError(Exception):
    """An object cannot be sized without another one, which the message names."""


class Given(NamedTuple):
    manifest: dict[str, Any]
    role: Role
    source: str
    place: str
    # Empty if the manifest names none, until `Inputs` has chosen one.
    namespace: str = ""

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def metadata(self) -> Json:
        metadata = self.manifest.get("metadata")
        return metadata if isinstance(metadata, dict) else {}

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName") or "")

    @property
    def controller(self) -> tuple[str, str] | None:
        """The kind and name of the object that made this one."""
        # Knative makes a Revision for a Service, and a Deployment for the Revision.
        service = (self.metadata.get("labels") or {}).get("serving.knative.dev/service")
        for owner in self.metadata.get("ownerReferences") or ():
            if service and owner.get("kind") == "Revision":
                return "Service", service
            if owner.get("controller"):
                return owner.get("kind"), owner.get("name")
        return None
