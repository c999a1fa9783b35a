"""The report for programs and spreadsheets."""

from typing import Any

from policies.core.model.times import format_time
from webhook.accounting.arguments import Prices
from webhook.accounting.footprint import CATEGORIES
from webhook.accounting.ledger import Ledger
from webhook.accounting.report import HOUR, Figures, Hours, Savings, figures_of
from webhook.documents.spreadsheet import dump_csv

_FORMAT_VERSION = 1


def as_json(report: Savings) -> dict[str, Any]:
    total = report.total()
    return {
        "version": _FORMAT_VERSION,
        "source": report.source,
        "by": str(report.grouping),
        "since": format_time(report.since),
        "until": format_time(report.until),
        "coveredHours": _rounded(report.covered / HOUR),
        "groups": [
            {"name": group.name}
            | ({"namespace": group.namespace} if group.namespace else {})
            | _ledger_json(report.groups[group], report.prices)
            for group, _ in report.rows("regular")
        ],
        "total": _ledger_json(total, report.prices),
        "nodes": _nodes_json(report, figures_of(total, "regular")),
        "misfits": [{"pod": pod, "why": why} for pod, why in report.misfits.items()],
        "warnings": report.warnings,
    }


def _ledger_json(ledger: Ledger, prices: Prices | None) -> dict[str, Any]:
    apart = {each: _figures_json(figures_of(ledger, each), prices) for each in CATEGORIES}
    unclaimed = {doubt: _rounded(seconds / HOUR) for doubt, seconds in ledger.unclaimed.items()}
    return apart.pop("regular") | apart | {"unclaimedPodHours": unclaimed}


def _figures_json(figures: Figures, prices: Prices | None) -> dict[str, Any]:
    def amounts(hours: Hours) -> dict[str, float]:
        money = {"money": _rounded(hours.cost(prices))} if prices else {}
        return {"coreHours": _rounded(hours.cores), "gibHours": _rounded(hours.gib)} | money

    cpu, memory = (None if share is None else _rounded(share) for share in figures.shares)
    return {
        "written": amounts(figures.written),
        "sized": amounts(figures.sized),
        "saved": amounts(figures.saved),
        "savedShare": {"cpu": cpu, "memory": memory},
        "policies": {policy: amounts(saved) for policy, saved in figures.by_policy.items()},
    }


def _nodes_json(report: Savings, figures: Figures) -> dict[str, Any] | None:
    if not report.node or (saved := report.nodes_saved(figures)) is None:
        return None
    return {
        "saved": _rounded(saved),
        "cores": report.node.cores,
        "gib": report.node.gib,
        "boundBy": report.node.needed(figures.sized)[1],
    }


def as_csv(report: Savings) -> str:
    """A row for each group and category, and none for the total, so that columns can be summed."""
    names = ["name", "namespace"] if report.grouping.by == "workload" else ["name"]
    sizes, units = ("written", "sized", "saved"), ("core_hours", "gib_hours")
    amounts = [f"{size}_{unit}" for unit in units for size in sizes]
    rows: list[list[Any]] = [
        [*names, "category", *amounts, *(["saved_money"] if report.prices else [])]
    ]
    for category in CATEGORIES:
        for group, figures in report.rows(category):
            if figures.is_empty:
                continue
            cores, gib = zip(figures.written, figures.sized, figures.saved, strict=True)
            money = [figures.saved.cost(report.prices)] if report.prices else []
            numbers = map(_rounded, (*cores, *gib, *money))
            rows.append([*group[: len(names)], category, *numbers])
    return dump_csv(rows)


def _rounded(number: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(number, 9) + 0.0
