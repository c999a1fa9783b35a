"""A report for programs and spreadsheets. CPU is in cores, and memory in GiB."""

from collections.abc import Iterator
from typing import Any

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import GIB, ONE
from policies.core.model.times import format_time
from webhook.report.model import NodeCount, Report, SizedContainer, SizedWorkload, Sizing, Sums

_FORMAT_VERSION = 1
_AMOUNTS = ("written", "now", "new", "used")
_COUNTS = {"today": "today", "asWritten": "as_written", "asNow": "as_now", "asSized": "as_sized"}
COLUMNS = (
    *("team", "namespace", "kind", "workload", "container", "role", "pods", "measured_in"),
    *(
        f"{resource}_{column}"
        for resource, unit in (("cpu", "cores"), ("memory", "gib"))
        for column in (*(f"{each}_{unit}" for each in _AMOUNTS), "measured", "cause", "reason")
    ),
)


def as_rows(report: Report) -> Iterator[list[str | float]]:
    """One for each container, with the amounts of one pod."""
    for each in report.workloads:
        for container, pods in each.containers.items():
            *described, cpu, memory = _container(container, pods).values()
            names = each.team, each.namespace, *each.workload
            cells = *names, *described, *cpu.values(), *memory.values()
            yield ["" if cell is None else cell for cell in cells]


def as_json(report: Report) -> dict[str, Any]:
    def money(amount: float | None) -> float | None:
        return None if amount is None else _rounded(amount)

    return {
        "version": _FORMAT_VERSION,
        "time": format_time(report.made),
        "by": str(report.grouping),
        "source": report.source or None,
        "total": _sums(report.total),
        "heldBy": {cause.key: _amounts(amount) for cause, amount in report.held.items()},
        "nodes": report.nodes and _nodes(report.nodes),
        "monthlyCost": {key: money(report.node_cost(column)) for key, column in _COUNTS.items()}
        if report.prices and report.nodes
        else None,
        "currency": (report.prices and report.prices.currency) or None,
        "teams": [
            {"name": team.name, **_sums(team.sums)}
            | {"monthlySaving": money(report.team_savings.get(team.name))}
            for team in report.teams
        ],
        "unrequestedMonthlySaving": money(
            report.unrequested_saving if report.team_savings else None
        ),
        "workloads": list(map(_workload, report.workloads)),
        "warnings": report.warnings,
    }


def _workload(each: SizedWorkload) -> dict[str, Any]:
    return {
        "team": each.team,
        "namespace": each.namespace,
        **each.workload._asdict(),
        **_sums(each.sums),
        "rolledBack": each.is_rolled_back,
        "harm": [harm.as_json() for harm in each.harm],
        "containers": [_container(*item) for item in each.containers.items()],
    }


def _container(container: SizedContainer, pods: int) -> dict[str, Any]:
    return {
        "name": container.name,
        "role": container.role,
        "pods": pods,
        "measuredIn": "days" if container.daily else "runs",
        "cores": _sizing(container.cpu, ONE),
        "gib": _sizing(container.memory, GIB),
    }


def _sizing(sizing: Sizing, unit: int) -> dict[str, Any]:
    amounts = {name: getattr(sizing, name) for name in _AMOUNTS}
    return {name: each and _rounded(each / unit) for name, each in amounts.items()} | {
        "measured": sizing.measured,
        "cause": sizing.cause.key,
        "reason": sizing.reason,
    }


def _sums(sums: Sums) -> dict[str, Any]:
    amounts = {
        "written": sums.written,
        "givenBack": sums.given_back,
        "now": sums.now,
        "used": sums.used,
        "cuts": sums.cuts,
        "raises": sums.raises,
        "after": sums.after,
    }
    return {"pods": sums.pods} | {name: _amounts(each) for name, each in amounts.items()}


def _nodes(nodes: NodeCount) -> dict[str, Any]:
    return {key: nodes.count(column) for key, column in _COUNTS.items()} | {
        "kinds": [
            {"instanceType": kind.instance_type or None, **_amounts(kind.capacity)}
            | {key: getattr(kind, column) for key, column in _COUNTS.items()}
            for kind in nodes.kinds
        ],
        "kept": nodes.kept,
        "otherPods": _amounts(nodes.others),
        "unrequested": _amounts(nodes.unrequested),
        "withoutPodfit": nodes.without_podfit,
        "withoutRoomAsWritten": nodes.homeless_as_written,
        "withoutRoomAsSized": nodes.homeless_as_sized,
    }


def _amounts(amount: Capacity) -> dict[str, float]:
    return {"cores": _rounded(amount.cores), "gib": _rounded(amount.gib)}


def _rounded(number: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(number, 9) + 0.0
