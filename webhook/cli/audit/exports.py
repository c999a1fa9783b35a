"""An audit for programs and spreadsheets."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import ONE, format_quantity
from webhook.accounting.arguments import Prices
from webhook.documents.spreadsheet import dump_csv
from webhook.preview.audit import Audit
from webhook.preview.surveyed import Request
from webhook.preview.tally import Tally

FORMAT_VERSION = 1


def as_json(audit: Audit, prices: Prices | None) -> dict[str, Any]:
    namespaces = audit.ranked(audit.namespaces.values(), lambda each: each.total)
    return {
        "version": FORMAT_VERSION,
        "sources": audit.sources,
        "total": _tally_json(audit.total, prices),
        "by": str(audit.grouping),
        "groups": [
            {"name": group.name}
            | ({"namespace": group.namespace} if group.namespace else {})
            | _tally_json(tally, prices)
            for group, tally in audit.ranked_groups()
        ],
        "namespaces": [
            {
                "name": within.state.name,
                "mode": within.state.mode,
                "enforcePercent": within.state.enforce_percent,
                **_tally_json(within.total, prices),
                "workloads": [
                    {"kind": kind, "name": name, **_tally_json(each.total, prices)}
                    | {"containers": list(_containers_json(each.containers))}
                    for (kind, name), each in audit.ranked(
                        within.workloads.items(), lambda row: row[1].total
                    )
                ],
            }
            for within in namespaces
        ],
        "withheld": [
            {
                "why": why,
                "pods": pods.total(),
                "workloads": [
                    {"namespace": namespace, "kind": kind, "name": name, "pods": count}
                    for (namespace, (kind, name)), count in sorted(pods.items())
                ],
            }
            for why, pods in audit.commonest_withheld()
        ],
        "inPlacePods": audit.in_place,
        "awaitingRestart": [{"why": w, "pods": n} for w, n in audit.awaiting_restart.most_common()],
        "rules": [{"name": name, "pods": pods} for name, pods in audit.rules.items()],
        "customOwners": [{"kind": k, "pods": n} for k, n in audit.custom_owners.most_common()],
        "warnings": list(audit.warnings),
    }


def _containers_json(containers: Counter[tuple[Request, Request]]) -> Iterator[dict[str, Any]]:
    for requests, pods in containers.items():
        by_resource = {each.subject.resource: _request_json(each) for each in requests}
        yield {"name": requests[0].subject.container, "pods": pods, **by_resource}


def _request_json(request: Request) -> dict[str, Any]:
    amounts = {"written": request.written, "now": request.now, "after": request.after}
    resource = request.subject.resource
    return {
        key: None if amount is None else format_quantity(amount, resource)
        for key, amount in (amounts | {"used": request.used}).items()
    } | {"measured": request.need.measured, "why": request.why}


def _tally_json(tally: Tally, prices: Prices | None) -> dict[str, Any]:
    def spelt(**requests: Capacity) -> dict[str, dict[str, int]]:
        return {
            name: {"millicores": each.cpu, "memoryBytes": each.memory // ONE}
            for name, each in requests.items()
        }

    return {
        "pods": tally.pods,
        "resizedPods": tally.resized,
        "changingPods": tally.changing,
        "missedPods": tally.missed,
        "measuredPods": int(tally.measured),
        **spelt(now=tally.now, after=tally.after, saved=tally.saved, wouldSave=tally.would_save),
        **spelt(used=tally.used, cut=tally.cut, raised=tally.raised, unclaimed=tally.unclaimed),
        **({"wouldSaveMoneyPerMonth": round(tally.worth(prices), 2)} if prices else {}),
        "opportunistic": {
            "pods": tally.opportunistic,
            **spelt(moved=tally.moved, wouldMove=tally.would_move),
        },
    }


def as_csv(audit: Audit, prices: Prices | None) -> str:
    """A row for each group, and none for the total, so that columns can be summed."""
    names = ["name", "namespace"] if audit.grouping.by == "workload" else ["name"]
    sums = ("now", "used", "after", "cut", "raised", "would_save", "saved")
    columns = [(each, unit) for unit in ("cores", "gib") for each in sums]
    header = [*names, "pods", "measured_pods", *map("_".join, columns)]
    rows: list[list[Any]] = [header + ["would_save_money_per_month"] * bool(prices)]
    for group, tally in audit.ranked_groups():
        amounts = (round(getattr(getattr(tally, each), unit), 6) for each, unit in columns)
        money = [round(tally.worth(prices), 2)] if prices else []
        rows.append([*group[: len(names)], tally.pods, tally.measured, *amounts, *money])
    return dump_csv(rows)
