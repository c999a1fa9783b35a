"""What the engine knows about the world around a pod: plain data, gathered beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from policies.core.apiserver.limit_ranges import Bound, LimitRange
from policies.core.apiserver.quotas import Quota
from policies.core.model.lookups import Providers
from policies.core.model.nodes import Nodes
from policies.core.model.pod import Json, Pod, Priority, QosClass
from policies.core.model.resources import Side

# The newest Kubernetes whose API server podfit's model has been compared with.
NEWEST_TESTED = (1, 36)


class PriorityClass(NamedTuple):
    priority: Priority
    global_default: bool


def read_priority_class(manifest: Json) -> PriorityClass:
    priority = Priority(
        manifest["metadata"]["name"],
        manifest.get("value") or 0,
        manifest.get("preemptionPolicy") or "PreemptLowerPriority",
    )
    return PriorityClass(priority, bool(manifest.get("globalDefault")))


@dataclass(frozen=True)
class Surroundings:
    """The namespace and the cluster in which a pod is being created."""

    labels: Mapping[str, str] = field(default_factory=dict)
    limit_ranges: Sequence[LimitRange] = ()
    quotas: Sequence[Quota] = ()
    nodes: Nodes = field(default_factory=Nodes)
    priority_classes: Mapping[str, PriorityClass] = field(default_factory=dict)
    # Major and minor version that the API server behaves as: the emulated one, if it has one.
    kubernetes_version: tuple[int, int] = NEWEST_TESTED
    namespace: str = ""
    # By kind of key, where look-ups for one pod are answered.
    providers: Providers = field(default_factory=dict)

    @property
    def drops_pod_level(self) -> bool:
        """An older server shows webhooks `spec.resources`, then drops it unless a gate is on."""
        return self.kubernetes_version < (1, 36)

    def as_kept(self, pod: Pod) -> Pod:
        """The pod without what this API server drops."""
        return replace(pod, pod_level=None) if pod.pod_level and self.drops_pod_level else pod

    def qos_class(self, pod: Pod) -> QosClass:
        return self.as_kept(pod).qos_class

    @cached_property
    def container_bounds(self) -> Sequence[Bound]:
        return [b for each in self.limit_ranges for b in each.bounds if b.scope == "container"]

    @cached_property
    def pod_bounds(self) -> Sequence[Bound]:
        return [b for each in self.limit_ranges for b in each.bounds if b.scope == "pod"]

    def least_request(self, resource: str, limit: int | None = None) -> int:
        """The lowest request that the LimitRanges allow a container with this limit."""
        bounds = (bound for bound in self.container_bounds if bound.resource == resource)
        return max((bound.least_request(limit) for bound in bounds), default=0)

    def greatest_limit(self, resource: str, request: int | None = None) -> int | None:
        """The highest limit that the LimitRanges allow a container with this request."""
        bounds = (bound for bound in self.container_bounds if bound.resource == resource)
        limits = (bound.greatest_limit(request) for bound in bounds)
        return min((limit for limit in limits if limit is not None), default=None)

    def defaults(self, side: Side, resource: str) -> list[int]:
        """What LimitRanger may fill in. If LimitRanges disagree, it picks one at random."""
        tables = (
            each.default_requests if side == "requests" else each.default_limits
            for each in self.limit_ranges
        )
        return [table[resource] for table in tables if resource in table]

    def priority(self, class_name: str) -> Priority | None:
        """What a pod that names this class, or none, is given. None if there is no such class."""
        if class_name:
            named = self.priority_classes.get(class_name)
            return named.priority if named else None
        defaults = (each.priority for each in self.priority_classes.values() if each.global_default)
        return min(defaults, key=lambda priority: priority.value, default=Priority())
