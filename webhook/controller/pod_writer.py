"""The two writes that the controller makes to a running pod."""

from collections.abc import Mapping

from policies.core.model.pod import Pod
from policies.core.model.quantity import format_quantity
from policies.core.model.resources import Field
from webhook.cluster.api import Object
from webhook.controller.lease import Lease
from webhook.controller.objects import Ref

_STRATEGIC_PATCH = "application/strategic-merge-patch+json"


class PodWriter:
    """Each write holds only for the version that was read, so it never undoes another's.

    Both return the pod as it is stored then, and raise ApiError or LeaseLostError.
    """

    def __init__(self, lease: Lease) -> None:
        self._lease = lease

    def resize(self, pod: Ref, version: str, spec: Object) -> Object:
        patch = {"metadata": {"resourceVersion": version}, "spec": spec}
        return self._lease.write("PATCH", f"{pod.path}/resize", patch, _STRATEGIC_PATCH)

    def set_metadata(self, pod: Ref, version: str, metadata: Object) -> Object:
        # Through `status`, because the right to patch the pod itself would cover its images.
        patch = {"metadata": metadata | {"resourceVersion": version}}
        return self._lease.write("PATCH", f"{pod.path}/status", patch, _STRATEGIC_PATCH)


def resize_spec(pod: Pod, amounts: Mapping[Field, int | None]) -> Object:
    """The part of a spec that gives the pod these values. Empty if there are none."""
    resources: dict[str, Object] = {}
    for (name, side, resource), amount in amounts.items():
        values = resources.setdefault(name, {}).setdefault(side, {})
        values[resource] = format_quantity(amount or 0, resource)
    spec: Object = {}
    for name, values in resources.items():
        key = "containers" if pod.by_name[name].role == "app" else "initContainers"
        spec.setdefault(key, []).append({"name": name, "resources": values})
    return spec
