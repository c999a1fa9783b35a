"""Autoscalers, trimmed to the values of a pod that they depend on or control."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from policies.core.model.lookups import Key
from policies.core.model.pod import Container, Json
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import Side
from policies.core.model.workload import Workload

AUTOSCALERS = "Autoscalers"
HPA = "HorizontalPodAutoscaler"
SCALED_OBJECT = "ScaledObject"
VPA = "VerticalPodAutoscaler"
# In a policy's memo: its changes were meant, whatever an autoscaler makes of them.
DESPITE_AUTOSCALERS = "despite-autoscalers"

# What a HorizontalPodAutoscaler with no metric aims at.
_DEFAULT_CPU_PERCENT = 80
_KEDAS_MOST_REPLICAS = 100
_EVERY_CONTAINER = "*"
# They have no `scale` subresource, through which a HorizontalPodAutoscaler sets replicas.
_WITHOUT_REPLICAS = ("CronJob", "DaemonSet", "Job")
# A pod tells by itself whether it belongs to one of these.
_PLAIN_KINDS = (
    *_WITHOUT_REPLICAS,
    *("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"),
    *("DeploymentConfig", "Rollout"),
)


class Target(NamedTuple):
    """Use as a percentage of a request: that of one container, or with None of them all."""

    resource: str
    percent: int
    container: str | None = None

    def counts(self, container: Container, resource: str) -> bool:
        """Whether this request is among those that the use is divided by."""
        is_named = self.container in (None, container.name)
        return container.role != "init" and self.resource == resource and is_named


class ContainerPolicy(NamedTuple):
    """What a VerticalPodAutoscaler controls in one container, or in all others."""

    container: str = _EVERY_CONTAINER
    resources: tuple[str, ...] = (CPU, MEMORY)
    with_limits: bool = True


class Autoscaler(NamedTuple):
    """A horizontal one has `targets`, and a vertical one that is not off `container_policies`."""

    kind: str
    name: str
    workload: Workload
    targets: tuple[Target, ...] = ()
    container_policies: tuple[ContainerPolicy, ...] = ()
    min_replicas: int = 1
    max_replicas: int = 1
    # False for the stand-in for a kind that could not be listed.
    is_known: bool = True
    # Why the pods that it reaches may not be just those of the workload for which it was found.
    doubt: str = ""

    @property
    def keys(self) -> tuple[str, ...]:
        """The names of the look-ups that find it."""
        is_custom = self.workload.kind not in _PLAIN_KINDS
        return str(self.workload), *([ON_CUSTOM_RESOURCES.name] if is_custom else ())

    def divides_by(self, container: Container, resource: str) -> bool:
        """Whether the number of replicas depends on this container's request."""
        return any(target.counts(container, resource) for target in self.targets)

    def controls(self, container: Container, side: Side, resource: str) -> bool:
        """Whether it writes this value itself. It leaves init containers and sidecars alone."""
        by_name = {each.container: each for each in self.container_policies}
        policy = by_name.get(container.name) or by_name.get(_EVERY_CONTAINER)
        if policy is None or container.role != "app":
            return False
        return resource in policy.resources and (side == "requests" or policy.with_limits)


ON_CUSTOM_RESOURCES: Key[Sequence[Autoscaler]] = Key(AUTOSCALERS, "custom resources")


def autoscalers_key(workload: Workload) -> Key[Sequence[Autoscaler]]:
    return Key(AUTOSCALERS, str(workload))


def unknown_autoscalers(kind: str, key: Key[Sequence[Autoscaler]]) -> Sequence[Autoscaler]:
    """A stand-in that owns all that an autoscaler of this kind could own in the workload."""
    if key == ON_CUSTOM_RESOURCES:
        return ()
    unknown = Autoscaler(kind, "", Workload(*key.name.split("/", 1)), is_known=False)
    if kind == VPA:
        return (unknown._replace(container_policies=(ContainerPolicy(),)),)
    if unknown.workload.kind in _WITHOUT_REPLICAS:
        return ()
    return (unknown._replace(targets=(Target(CPU, 0), Target(MEMORY, 0))),)


def read_autoscaler(manifest: Json, kind: str | None = None) -> Autoscaler | None:
    """None for any other kind of object. Give `kind` for a list's items, which have none."""
    kind, spec = kind or manifest.get("kind"), manifest.get("spec") or {}
    name = str((manifest.get("metadata") or {}).get("name") or "")
    if kind == HPA:
        scaled, least = _workload(spec.get("scaleTargetRef")), spec.get("minReplicas") or 1
        most = spec.get("maxReplicas") or least
        return Autoscaler(HPA, name, scaled, tuple(_hpa_targets(spec)), (), least, most)
    if kind == SCALED_OBJECT:
        scaled, least = _workload(spec.get("scaleTargetRef")), spec.get("minReplicaCount") or 1
        most = spec.get("maxReplicaCount") or _KEDAS_MOST_REPLICAS
        return Autoscaler(SCALED_OBJECT, name, scaled, tuple(_keda_targets(spec)), (), least, most)
    if kind == VPA:
        policies = tuple(_container_policies(spec))
        return Autoscaler(VPA, name, _workload(spec.get("targetRef")), container_policies=policies)
    return None


def _workload(reference: Json | None) -> Workload:
    reference = reference or {}
    # Only KEDA lets the kind be left out.
    return Workload(str(reference.get("kind") or "Deployment"), str(reference.get("name") or ""))


def _hpa_targets(spec: Json) -> Iterator[Target]:
    for metric in spec.get("metrics") or ():
        source = metric.get("resource") or metric.get("containerResource") or {}
        target = source.get("target") or {}
        # The controller goes by which value is set, an absolute one first, and not by `type`.
        if (percent := target.get("averageUtilization")) and not target.get("averageValue"):
            yield Target(source.get("name") or "", percent, source.get("container"))
    if not spec.get("metrics"):
        yield Target(CPU, spec.get("targetCPUUtilizationPercentage") or _DEFAULT_CPU_PERCENT)


def _keda_targets(spec: Json) -> Iterator[Target]:
    for trigger in spec.get("triggers") or ():
        details = trigger.get("metadata") or {}
        measure = trigger.get("metricType") or details.get("type")
        if trigger.get("type") in (CPU, MEMORY) and measure == "Utilization":
            value = str(details.get("value"))
            percent = int(value) if value.isdecimal() else 0
            yield Target(trigger["type"], percent, details.get("containerName") or None)


def _container_policies(spec: Json) -> Iterator[ContainerPolicy]:
    if _is_off((spec.get("updatePolicy") or {}).get("updateMode")):
        return
    # A container with no policy is controlled in full. A later entry replaces this one.
    yield ContainerPolicy()
    for policy in (spec.get("resourcePolicy") or {}).get("containerPolicies") or ():
        resources = policy.get("controlledResources")
        if _is_off(policy.get("mode")):
            resources = ()
        yield ContainerPolicy(
            str(policy.get("containerName")),
            (CPU, MEMORY) if resources is None else tuple(resources),
            policy.get("controlledValues") != "RequestsOnly",
        )


def _is_off(mode: object) -> bool:
    # In a YAML file a bare `Off` is false.
    return mode in ("Off", False)
