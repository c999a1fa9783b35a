"""How many of a cluster's nodes its pods need, at one size or another. Pure.

As the scheduler does, it spreads pods over the emptiest nodes that accept them. It starts with
too few nodes, and takes one more whenever a pod finds no room.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import orjson

from policies.core.model.capacity import Capacity
from policies.core.model.nodes import Node, Nodes, Taint, read_node
from policies.core.model.operating_system import required_node_terms
from policies.core.model.parsing import read_amounts
from policies.core.model.pod import Amounts, Json, Pod
from policies.core.model.quantity import CPU, MEMORY, ONE
from policies.core.model.selectors import read_selector
from policies.core.model.workload import controller_of

# The scheduler does not pack perfectly, and a rollout needs somewhere to start its new pods.
FREE_PERCENT = 10
# A pod is tried on this many of the emptiest nodes, which keeps the time linear.
_TRIED = 24
# How many more nodes like each present one may be assumed.
_MOST_COPIES = 9
_PODS = "pods"
_HOSTNAME, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_NOT_EVICTED = {
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
}


class Machine(NamedTuple):
    node: Node
    # What is paid for, which is more than pods can request.
    capacity: Capacity
    instance_type: str


def read_machine(manifest: Json) -> Machine:
    node = read_node(manifest)
    if (manifest.get("spec") or {}).get("unschedulable"):
        node = node._replace(taints=(*node.taints, _CORDON))
    capacity = read_amounts((manifest.get("status") or {}).get("capacity"), "capacity")
    instance_type = node.labels.get("node.kubernetes.io/instance-type", "")
    return Machine(node, Capacity.of(capacity or node.allocatable), instance_type)


class Seat(NamedTuple):
    """Where a pod is, and where else it could be."""

    node: str
    # The nodes that it could move to. None if it has to stay.
    choices: frozenset[str] | None
    # A DaemonSet's pod or a static pod is no reason to keep its node.
    goes_with_node: bool = False
    # No two pods on a node have the same mark: a host port, or a rule that keeps replicas apart.
    marks: frozenset[Hashable] = frozenset()


class Packing(NamedTuple):
    kept: frozenset[str]
    # The positions, among those given, of the pods that found no room.
    homeless: tuple[int, ...] = ()
    # For each further node that would make room for them, the name of one that is like it.
    added: tuple[str, ...] = ()


class Fleet:
    """A cluster's nodes."""

    def __init__(self, machines: Iterable[Machine]) -> None:
        # Nodes with devices are taken last, so that ordinary pods do not keep them.
        ordered = sorted(
            (each for each in machines if Capacity.of(each.node.allocatable).cpu),
            key=lambda each: (_has_devices(each.node), -each.capacity.cpu, each.node.name),
        )
        self.machines = {each.node.name: each for each in ordered}
        self._alone = {name: Nodes([each.node]) for name, each in self.machines.items()}
        self._choices: dict[bytes, frozenset[str]] = {}

    def seat(self, pod: Pod, node: str) -> Seat:
        """`pod` runs on `node`, and has a `nodeName` only if its author wrote one."""
        marks = frozenset(_marks(pod))
        if pod.owner("DaemonSet") or pod.owner("Node"):
            return Seat(node, None, goes_with_node=True, marks=marks)
        labels, keys = self.machines[node].node.labels, set(_topology_keys(pod))
        if (
            pod.spec.get("nodeName")
            or pod.has_claims
            or not controller_of(pod)
            or _NOT_EVICTED & pod.annotations.items()
            or _HOSTNAME in keys
            or not keys <= labels.keys()
        ):
            return Seat(node, None, marks=marks)
        selector = {**(pod.spec.get("nodeSelector") or {}), **{key: labels[key] for key in keys}}
        rules = selector, required_node_terms(pod.spec), pod.spec.get("tolerations"), pod.is_windows
        if (key := orjson.dumps(rules, option=orjson.OPT_SORT_KEYS)) not in self._choices:
            moving = replace(pod, spec={**pod.spec, "nodeSelector": selector})
            accepting = (name for name, alone in self._alone.items() if alone.accepting(moving))
            self._choices[key] = frozenset(accepting)
        return Seat(node, self._choices[key] or None, marks=marks)

    def pack(self, seats: Sequence[Seat], requests: Sequence[Amounts]) -> Packing:
        """The nodes to keep, if every pod that can move were scheduled again."""
        movable = [index for index, seat in enumerate(seats) if seat.choices]
        packing = _Packer(self.machines, seats, requests, FREE_PERCENT).place(movable)
        if not packing.homeless:
            return packing
        # A cluster that is this full may still hold its pods the way that they are placed today.
        packer = _Packer(self.machines, seats, requests, 0)
        in_place = packer.place([index for index in movable if not packer.stays(index)])
        packing = min(in_place, packing, key=lambda each: len(each.homeless))
        if not packing.homeless:
            return packing
        # These nodes are filled to the brim, so that their number is not overstated.
        packer = _Packer(self.machines, seats, requests, 0, copies=_MOST_COPIES)
        grown = packer.place(movable)
        return Packing(packing.kept | grown.kept, packing.homeless, grown.added)


class _Bin:
    def __init__(self, node: Node, free_percent: int, name: str) -> None:
        self.name, self.like, self._size = name, node.name, node.allocatable
        self.free = dict(node.allocatable)
        self.spare = {each: self.free.get(each, 0) * free_percent // 100 for each in (CPU, MEMORY)}
        self._marks: set[Hashable] = set()

    def has_room(self, requests: Amounts, seat: Seat, *, keep_spare: bool = False) -> bool:
        spare = self.spare if keep_spare else {}
        return self._marks.isdisjoint(seat.marks) and all(
            amount <= self.free.get(resource, 0) - spare.get(resource, 0)
            for resource, amount in requests.items()
        )

    def load(self, added: Amounts) -> float:
        """The share that would be taken of whichever resource runs out first."""
        return max(
            1 - (self.free[resource] - added.get(resource, 0)) / self._size[resource]
            for resource in (CPU, MEMORY, _PODS)
            if resource in self._size
        )

    def add(self, requests: Amounts, seat: Seat) -> None:
        self._marks |= seat.marks
        for resource, amount in requests.items():
            self.free[resource] = self.free.get(resource, 0) - amount


class _Packer:
    """Starts with the pods that cannot move, and the nodes that these keep."""

    def __init__(
        self,
        machines: Mapping[str, Machine],
        seats: Sequence[Seat],
        requests: Sequence[Amounts],
        free_percent: int,
        copies: int = 0,
    ) -> None:
        self._seats, self._requests = seats, [{**each, _PODS: ONE} for each in requests]
        self._bins = {name: _Bin(each.node, free_percent, name) for name, each in machines.items()}
        self._kept = {name for name, each in machines.items() if not _is_worker(each.node)}
        fixed = (index for index, seat in enumerate(seats) if not seat.choices)
        self._homeless = [index for index in fixed if not self.stays(index)]
        self._kept.update(seats[index].node for index in self._homeless)
        if copies:
            self._add_copies([each for each in machines.values() if _is_worker(each.node)], copies)

    def _add_copies(self, machines: Sequence[Machine], copies: int) -> None:
        """With their DaemonSets' pods. The commonest size of node is taken first."""
        daemons, sizes = defaultdict(list), Counter(each.capacity.cpu for each in machines)
        for seat, requests in zip(self._seats, self._requests, strict=True):
            if seat.goes_with_node:
                daemons[seat.node].append((requests, seat))
        for each in sorted(machines, key=lambda m: (_has_devices(m.node), -sizes[m.capacity.cpu])):
            for number in range(copies):
                copy = _Bin(each.node, 0, f"{each.node.name}/{number}")
                self._bins[copy.name] = copy
                for daemon in daemons[copy.like]:
                    copy.add(*daemon)

    def stays(self, index: int) -> bool:
        """Leaves the pod where it is, if there is room."""
        seat, requests = self._seats[index], self._requests[index]
        if not (own := self._bins[seat.node]).has_room(requests, seat):
            return False
        own.add(requests, seat)
        if not seat.goes_with_node:
            self._kept.add(seat.node)
        return True

    def place(self, pods: Iterable[int]) -> Packing:
        """The pods with the fewest nodes to choose from go first."""
        by_choices = defaultdict(list)
        for index in pods:
            by_choices[self._seats[index].choices or frozenset()].append(index)
        for choices in sorted(by_choices, key=len):
            bins = [each for each in self._bins.values() if each.like in choices]
            self._spread(by_choices[choices], bins)
        kept = [self._bins[name] for name in sorted(self._kept)]
        present = frozenset(each.name for each in kept if each.name == each.like)
        added = tuple(each.like for each in kept if each.name != each.like)
        return Packing(present, tuple(self._homeless), added)

    def _spread(self, pods: list[int], bins: list[_Bin]) -> None:
        first = set(self._enough(pods, bins))
        unused = [each for each in bins if each.name not in first]
        heap = sorted((each.load({}), each.name) for each in bins if each.name in first)
        most = Capacity.total(Capacity.of(self._requests[index]) for index in pods)

        def size(index: int) -> float:
            pairs = zip(Capacity.of(self._requests[index]), most, strict=True)
            return max(amount / (total or 1) for amount, total in pairs)

        for index in sorted(pods, key=size, reverse=True):
            seat, requests = self._seats[index], self._requests[index]
            tried = [self._bins[heapq.heappop(heap)[1]] for _ in range(min(_TRIED, len(heap)))]
            roomy = (each for each in tried if each.has_room(requests, seat, keep_spare=True))
            chosen = min(roomy, key=lambda each: each.load(requests), default=None)
            if not chosen and (chosen := _first_with_room(unused, requests, seat)):
                unused.remove(chosen)
                tried.append(chosen)
            if chosen := chosen or _first_with_room(bins, requests, seat):
                chosen.add(requests, seat)
                self._kept.add(chosen.name)
            else:
                self._homeless.append(index)
            for each in tried:
                heapq.heappush(heap, (each.load({}), each.name))

    def _enough(self, pods: list[int], bins: list[_Bin]) -> Iterator[str]:
        """Pods that are heavy in CPU and in memory mix only if the nodes are there at the start."""
        lacking: Counter[str] = Counter()
        for index in pods:
            lacking.update(self._requests[index])
        for each in sorted(bins, key=lambda each: each.name not in self._kept):
            usable = {r: max(free - each.spare.get(r, 0), 0) for r, free in each.free.items()}
            if each.name in self._kept or any(lacking[r] > 0 < free for r, free in usable.items()):
                yield each.name
                lacking.subtract(usable)


def _first_with_room(bins: Iterable[_Bin], requests: Amounts, seat: Seat) -> _Bin | None:
    return next((each for each in bins if each.has_room(requests, seat)), None)


def _is_worker(node: Node) -> bool:
    return _CONTROL_PLANE not in node.labels


def _has_devices(node: Node) -> bool:
    return any("/" in resource for resource in node.allocatable)


def _required(pod: Pod, kind: str) -> Sequence[Json]:
    return ((pod.spec.get("affinity") or {}).get(kind) or {}).get(_REQUIRED) or ()


def _parts_replicas(pod: Pod, term: Json) -> bool:
    selector = read_selector(term.get("labelSelector"))
    return term["topologyKey"] == _HOSTNAME and selector.matches(pod.labels)


def _marks(pod: Pod) -> Iterator[Hashable]:
    for container in pod.containers:
        for port in container.spec.get("ports") or ():
            if port.get("hostPort"):
                yield port["hostPort"], port.get("protocol") or "TCP"
    for term in _required(pod, "podAntiAffinity"):
        if _parts_replicas(pod, term):
            yield pod.metadata.get("namespace"), str(read_selector(term.get("labelSelector")))


def _topology_keys(pod: Pod) -> Iterator[str]:
    """A pod whose place depends on other pods, or on a volume, stays in its zone or on its node."""
    apart = (term for term in _required(pod, "podAntiAffinity") if not _parts_replicas(pod, term))
    for term in (*_required(pod, "podAffinity"), *apart):
        yield term["topologyKey"]
    for constraint in pod.spec.get("topologySpreadConstraints") or ():
        if constraint["whenUnsatisfiable"] == "DoNotSchedule":
            yield constraint["topologyKey"]
    if any("persistentVolumeClaim" in volume for volume in pod.spec.get("volumes") or ()):
        yield _ZONE
