"""Present use, from `metrics.k8s.io`. Any program may serve that API, so little is assumed."""

import contextlib
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from policies.core.model.capacity import Capacity
from policies.core.model.pod import Json
from policies.core.model.quantity import CPU, MEMORY, MIB, ONE, parse_quantity
from policies.core.model.times import read_duration, read_time
from webhook.cluster.api import Api, ApiError

T = TypeVar("T")

# metrics-server measures every 15 to 60 s, from figures that the kubelet has had for a while.
STALE_SECONDS = 120
_ROOT = "/apis/metrics.k8s.io/v1beta1"
_READ_SECONDS = 10
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
# No machine has 100,000 cores, or 64 TiB of memory.
MOST_USE = Capacity(100_000 * ONE, 2**26 * MIB)


class NodeSample(NamedTuple):
    """Memory at one moment, and CPU averaged over the window before it."""

    at: float
    window: float
    use: Capacity


class PodSample(NamedTuple):
    at: float
    window: float
    # By name, for the containers that were measured.
    containers: Mapping[str, Capacity]


def node_samples(api: Api) -> dict[str, NodeSample]:
    """By node. A node whose sample makes no sense has none. Raises ApiError."""
    return _samples(api, "nodes", read_node_sample)


def pod_samples(api: Api, namespace: str) -> dict[str, PodSample]:
    """By pod. A pod whose sample makes no sense has none. Raises ApiError."""
    return _samples(api, f"namespaces/{namespace}/pods", _read_pod_sample)


def pod_use(api: Api, namespace: str, name: str) -> Capacity | None:
    """None if the pod has not been measured. Raises ApiError."""
    try:
        item = api.get(f"{_ROOT}/namespaces/{namespace}/pods/{name}", timeout=_READ_SECONDS)
        return Capacity.total(_containers(item).values()) or None
    except _MALFORMED:
        return None
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return None
        raise


def read_node_sample(item: Json) -> NodeSample:
    if (use := _use(item["usage"])) is None:
        raise ValueError("the node was not measured")
    return NodeSample(read_time(item["timestamp"]), read_duration(item["window"]), use)


def _samples(api: Api, path: str, read: Callable[[Json], T]) -> dict[str, T]:
    answer = api.get(f"{_ROOT}/{path}", timeout=_READ_SECONDS)
    if not isinstance(answer, dict) or not isinstance(items := answer.get("items") or [], list):
        raise ApiError("the answer is not a list of metrics")
    samples = {}
    for item in items:
        with contextlib.suppress(*_MALFORMED):
            samples[item["metadata"]["name"]] = read(item)
    return samples


def _read_pod_sample(item: Json) -> PodSample:
    return PodSample(read_time(item["timestamp"]), read_duration(item["window"]), _containers(item))


def _containers(item: Json) -> dict[str, Capacity]:
    return {each["name"]: use for each in item["containers"] if (use := _use(each["usage"]))}


def _use(usage: Json) -> Capacity | None:
    """Whatever runs uses some memory, so something that reports none was not measured."""
    cpu, memory = _amount(usage[CPU]), _amount(usage[MEMORY])
    plausible = 0 <= cpu <= MOST_USE.cpu and 0 < memory <= MOST_USE.memory
    return Capacity(cpu, memory) if plausible else None


def _amount(value: object) -> int:
    """metrics-server writes nanocores and KiB. Reading those directly makes a pass much quicker."""
    if isinstance(value, str):
        if value[-1:] == "n" and value[:-1].isdecimal():
            return -(-int(value[:-1]) // 10**6)
        if value[-2:] == "Ki" and value[:-2].isdecimal():
            return int(value[:-2]) * 1024 * ONE
    return parse_quantity(value)
