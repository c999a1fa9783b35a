"""Counting the nodes that a cluster needs, from all the pods that are on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.nodes import regular_requests
from policies.core.model.pod import Json
from policies.core.model.quantity import CPU, MEMORY
from policies.core.stored.pod import StoredPod
from policies.core.systems import workload_of
from webhook.accounting.footprint import requests_of
from webhook.preview.packing import Fleet, Machine, Packing, Seat, read_machine
from webhook.preview.sizes import unscheduled
from webhook.report.model import NodeCount, NodeKind


class PodSizes(NamedTuple):
    written: Capacity
    now: Capacity
    sized: Capacity


class _Tenant(NamedTuple):
    workload: str
    seat: Seat
    sizes: PodSizes
    # With storage and devices, which count for the scheduler too.
    requests: Mapping[str, int]
    # What its replacement would request, whether or not the difference counts as a saving.
    without_podfit: Mapping[str, int]


def count_nodes(
    nodes: Iterable[Json], pods: Iterable[Json], reported: Mapping[str, PodSizes]
) -> NodeCount | None:
    """`reported` is by UID. Any other pod keeps its size. Raises UnreadableError."""
    fleet, tenants, others = Fleet(map(read_machine, nodes)), list[_Tenant](), NOTHING
    for manifest in pods:
        node, stored = manifest["spec"].get("nodeName"), StoredPod(unscheduled(manifest))
        if node not in fleet.machines or stored.status.finished:
            continue
        if (sizes := reported.get(stored.metadata["uid"])) is None:
            now = requests_of(stored.held)
            sizes, others = PodSizes(now, now, now), others + now
        name = f"{stored.metadata['namespace']}/{workload_of(stored.pod)}"
        requests = map(regular_requests, (stored.held, stored.written))
        tenants.append(_Tenant(name, fleet.seat(stored.pod, node), sizes, *requests))
    return _count(fleet, tenants, others) if tenants else None


def _count(fleet: Fleet, tenants: list[_Tenant], others: Capacity) -> NodeCount:
    seats = [each.seat for each in tenants]
    written, now, sized = (
        [
            {**each.requests, CPU: each.sizes[at].cpu, MEMORY: each.sizes[at].memory}
            for each in tenants
        ]
        for at in range(len(PodSizes._fields))
    )
    as_now = fleet.pack(seats, now)
    as_written, as_sized = (
        as_now if requests == now else fleet.pack(seats, requests) for requests in (written, sized)
    )
    without_podfit = as_now
    if any(each.without_podfit != each.requests for each in tenants):
        without_podfit = fleet.pack(seats, [each.without_podfit for each in tenants])
    needed = [Counter([*each.kept, *each.added]) for each in (as_written, as_now, as_sized)]
    kinds = [
        NodeKind(
            machines[0].instance_type,
            Capacity.total(each.capacity for each in machines) * Fraction(1, len(machines)),
            len(machines),
            *(sum(column[each.node.name] for each in machines) for column in needed),
        )
        for machines in _by_kind(fleet.machines.values())
    ]

    def homeless(packing: Packing) -> dict[str, int]:
        return dict(Counter(tenants[index].workload for index in packing.homeless).most_common())

    capacity = Capacity.total(each.capacity for each in fleet.machines.values())
    return NodeCount(
        sorted(kinds, key=lambda kind: -kind.today),
        sorted(as_sized.kept),
        others,
        capacity - Capacity.total(each.sizes.now for each in tenants),
        len(without_podfit.kept) + len(without_podfit.added),
        homeless(without_podfit),
        homeless(as_sized),
    )


def _by_kind(machines: Iterable[Machine]) -> Iterable[list[Machine]]:
    kinds = defaultdict(list)
    for each in machines:
        # Nodes of one type differ by a few pages of memory.
        kinds[each.instance_type, each.capacity.cpu, round(each.capacity.gib)].append(each)
    return kinds.values()
