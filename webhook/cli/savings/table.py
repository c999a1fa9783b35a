"""The report for people."""

from collections.abc import Iterator
from itertools import islice

from policies.core.model.quantity import CPU
from policies.core.model.times import format_time
from policies.core.text import counted
from webhook.accounting.arguments import Prices
from webhook.accounting.footprint import Category
from webhook.accounting.ledger import Ledger
from webhook.accounting.report import HOUR, Figures, Hours, Savings, figures_of, label_warnings
from webhook.cli.terminal import say, table

_MISFITS_NAMED = 10
_UNCHANGED_LISTED = 20
_APART: dict[Category, str] = {
    "audited": "Audited pods, and what enforcing would have saved",
    "opportunistic": "Opportunistic pods, which ran in spare capacity and are not counted as saved",
}


def print_report(report: Savings, scope: str) -> None:
    total = report.total()
    if not report.groups:
        say(f"In the last {_span(report.until - report.since)}, no pod held a node in {scope}.")
    else:
        say(_coverage(report))
    if not (regular := figures_of(total, "regular")).is_empty:
        _print_groups(report, "regular", regular)
        _print_policies(regular, report.prices)
        say()
        say(" ".join(_conclusion(report, regular)))
    for category, title in _APART.items():
        if not (figures := figures_of(total, category)).is_empty:
            say()
            say(title, "strong")
            _print_groups(report, category, figures)
    for number, warning in enumerate(warnings(report, total)):
        if number == 0:
            say()
        say(warning, "warning", label="Warning: ")


def _coverage(report: Savings) -> str:
    covered, asked = _span(report.covered), _span(report.until - report.since)
    if report.source == "prometheus":
        return f"From Prometheus, whose counters cover {covered} of the last {asked}."
    return (
        f"From the pods that are still in the cluster, which reach back {covered}, to "
        f"{format_time(report.until - report.covered)}. Deleted pods count only with --prometheus."
    )


def _print_groups(report: Savings, category: Category, total: Figures) -> None:
    # What an opportunistic pod gave up, it took again from the spare capacity.
    prices = None if category == "opportunistic" else report.prices
    saved = "MOVED" if category == "opportunistic" else "SAVED"
    rows = [row for row in report.rows(category) if not row[1].is_empty]
    # Whoever groups by a label looks for their own row, and a few rows are no clutter.
    unchanged = {group: figures.written for group, figures in rows if not figures.by_policy}
    folded = {} if report.grouping.label or len(unchanged) <= _UNCHANGED_LISTED else unchanged
    cells = [
        ["/".join(filter(None, reversed(group))), *_cells(figures, prices)]
        for group, figures in rows
        if group not in folded
    ]
    if folded:
        hours = Hours(*map(sum, zip(*folded.values(), strict=True)))
        cells.append([f"({len(folded):,} unchanged)", *_cells(Figures(hours, hours, {}), prices)])
    if len(rows) > 1:
        cells.append(["total", *_cells(total, prices)])
    name = (report.grouping.label or report.grouping.by).upper()
    header = [
        name,
        "CORE-HOURS",
        saved,
        "GIB-HOURS",
        saved,
        *([prices.currency or "MONEY"] if prices else []),
    ]
    say()
    _print_numbers(header, cells)


def _cells(figures: Figures, prices: Prices | None) -> list[str]:
    cells = []
    for written, sized, share in zip(figures.written, figures.sized, figures.shares, strict=True):
        percent = "" if share is None else f"{round(share * 100)}%"
        cells += [f"{_number(written)} -> {_number(sized)}", percent]
    return cells + ([_money(figures.saved.cost(prices))] if prices else [])


def _print_policies(figures: Figures, prices: Prices | None) -> None:
    rows = [
        [policy, *map(_number, saved), *([_money(saved.cost(prices))] if prices else [])]
        for policy, saved in sorted(figures.by_policy.items(), key=lambda row: -row[1].cores)
    ]
    if rows:
        say()
        header = [
            "POLICY",
            "CORE-HOURS SAVED",
            "GIB-HOURS SAVED",
            *([prices.currency or "MONEY"] if prices else []),
        ]
        _print_numbers(header, rows)


def _print_numbers(header: list[str], rows: list[list[str]]) -> None:
    table(header, rows, right=range(1, len(header)), wrapping=0)


def _conclusion(report: Savings, figures: Figures) -> Iterator[str]:
    if not figures.by_policy:
        yield "No saving is counted for these pods. `podfit audit` shows what podfit could save."
        return
    cores, gib = map(_number, figures.saved)
    yield f"In all, podfit saved {cores} core-hours and {gib} GiB-hours."
    if report.node and (nodes := report.nodes_saved(figures)) is not None:
        resource = "CPU" if report.node.needed(figures.sized)[1] == CPU else "memory"
        count, direction = _number(abs(nodes)), "more" if nodes < 0 else "fewer"
        noun = "node" if count == "1" else "nodes"
        effect = "frees no node" if count == "0" else f"is {count} {noun} {direction}"
        yield (
            f"On average that {effect} of the commonest size ({report.node.cores:g} CPU, "
            f"{report.node.gib:g} GiB), which these pods fill by {resource}."
        )
    yield "Reserved capacity becomes money only when nodes are removed."


def warnings(report: Savings, total: Ledger) -> Iterator[str]:
    if seconds := total.unclaimed.get("autoscaled"):
        yield (
            f"no saving is claimed for {_number(seconds / HOUR)} pod-hours of workloads whose "
            "HorizontalPodAutoscaler adds replicas when a request is lowered"
        )
    if seconds := total.unclaimed.get("autoscalers-unknown"):
        yield (
            f"no saving is claimed for {_number(seconds / HOUR)} pod-hours of workloads that may "
            "have a HorizontalPodAutoscaler"
        )
    if (seconds := total.unclaimed.get("misfit", 0)) or report.misfits:
        hint = "" if report.misfits else "; without --prometheus, those that remain are named"
        yield (
            f"{_number(seconds / HOUR)} pod-hours count as unchanged, because podfit cannot have "
            f"written the record on the pod{hint}"
        )
    for pod, why in islice(report.misfits.items(), _MISFITS_NAMED):
        yield f"the record of {pod} is not counted: {why}"
    if (more := len(report.misfits) - _MISFITS_NAMED) > 0:
        yield f"-o json lists {counted(more, 'more such record')}"
    yield from label_warnings(report.grouping, (group.name for group in report.groups))
    if report.prices:
        yield from report.prices.warnings()
    yield from report.warnings


def _number(value: float) -> str:
    """Three significant digits, but all of a whole number and at most four decimals."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{round(value, 4) + 0.0:.3g}"


def _money(value: float) -> str:
    return f"{round(value, 2) + 0.0:,.2f}"


def _span(seconds: float) -> str:
    for unit, length in (("days", 24 * HOUR), ("hours", HOUR), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length, 1):g} {unit}"
    return counted(round(seconds), "second")
