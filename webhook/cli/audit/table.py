"""An audit as tables for people."""

import sys
from collections.abc import Iterator, Sequence
from itertools import compress

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.text import counted
from webhook.accounting.arguments import Prices
from webhook.accounting.report import Group
from webhook.cli.terminal import say, say_causes, table, terminal_width
from webhook.preview.audit import Audit
from webhook.preview.tally import Tally

# The length of the lists that grow with the number of pods. Every namespace is listed.
_SHOWN = 20
_SHORTEST_BAR, _LONGEST_BAR = 5, 12
# Bars give way before a name that is no longer than this has to stand on a line of its own.
_ROOM_FOR_A_NAME = 34
_SHIFTED = (
    "an autoscaler aims at a percentage of a request that changes, so it would want another "
    "number of replicas; -o json gives for each the AverageValue target that keeps today's"
)

Row = tuple[str, Tally]


def print_audit(audit: Audit, scope: str, prices: Prices | None) -> None:
    if audit.total.pods:
        by = audit.grouping
        if by.by != "workload":
            groups = [(_group_name(audit, group), tally) for group, tally in audit.ranked_groups()]
            _print_table(by.label.upper() or "NAMESPACE (MODE)", groups, prices)
            say()
        workloads = _workloads(audit)
        shown = workloads if by.by == "workload" else workloads[:_SHOWN]
        _print_table("WORKLOAD", shown, prices)
        if len(shown) < len(workloads):
            _print_rest(len(workloads), "workload")
        say()
        if audit.rules:
            _print_rules(audit)
            say()
        table(None, list(_totals(audit, prices)))
    else:
        say(f"There are no running or pending pods in {scope}.")
    if audit.total.missed:
        _print_missed(audit)
    if audit.custom_owners:
        _print_custom_owners(audit)
    if audit.withheld:
        say()
    causes = {
        f"for {counted(pods.total(), 'pod')}, {why}": [(where, each.name) for where, each in pods]
        for why, pods in audit.commonest_withheld()
    }
    say_causes("Withheld: ", causes)
    if audit.warnings:
        say()
        _print_warnings(audit)


def _print_warnings(audit: Audit) -> None:
    grouped = audit.shifts if len(set(audit.shifts.values())) > 1 else {}
    if grouped:
        say_causes("Warning: ", {_SHIFTED: set(grouped.values())})
    for warning in audit.warnings:
        if warning not in grouped:
            say(warning, "warning", label="Warning: ")


def _workloads(audit: Audit) -> list[Row]:
    rows = (
        (f"{namespace}/" * (len(audit.namespaces) > 1) + f"{kind.lower()}/{name}", each.total)
        for namespace, within in audit.namespaces.items()
        for (kind, name), each in within.workloads.items()
    )
    return audit.ranked(sorted(rows), lambda row: row[1])


def _group_name(audit: Audit, group: Group) -> str:
    if audit.grouping.label:
        return group.name
    name, mode, percent = audit.namespaces[group.name].state
    return (
        f"{name} (enforce {percent:g}%)"
        if mode == "enforce" and percent < 100
        else f"{name} ({mode})"
    )


def _print_table(heading: str, rows: Sequence[Row], prices: Prices | None) -> None:
    """Each resource has its figures, and then a bar if the terminal has room for one."""
    tallies = [tally for _, tally in rows]
    names = [heading, *(name for name, _ in rows)]
    pods = ["PODS", *(f"{each.pods:,}" for each in tallies)]
    cpu, memory = (list(_figures(tallies, unit)) for unit in ("cores", "gib"))
    money = []
    if prices:
        money = [[prices.currency or "MONEY", *(f"{each.worth(prices):,.0f}" for each in tallies)]]
    taken = sum(max(map(len, column)) + 2 for column in (pods, *cpu, *memory, *money))
    room = terminal_width() - taken - min(max(map(len, names)), _ROOM_FOR_A_NAME)
    if (length := min(room // 2 - 2, _LONGEST_BAR)) >= _SHORTEST_BAR:
        cpu.append(["", *_bars(tallies, 0, length)])
        memory.append(["", *_bars(tallies, 1, length)])
    columns = [names, pods, *cpu, *memory, *money]
    header, *cells = zip(*columns, strict=True)
    table(header, cells, right=[i for i, text in enumerate(header) if i and text], wrapping=0)


def _figures(tallies: Sequence[Tally], unit: str) -> Iterator[list[str]]:
    def spelt(amount: Capacity) -> str:
        return f"{getattr(amount, unit):,.2f}"

    yield [unit.upper(), *(spelt(each.now) for each in tallies)]
    if any(getattr(each.used, unit) for each in tallies):
        yield ["USED", *(spelt(each.used) if each.measured else "-" for each in tallies)]
    yield ["AFTER", *(spelt(each.after) for each in tallies)]


def _bars(tallies: Sequence[Tally], resource: int, length: int) -> Iterator[str]:
    """What stays, then what goes, and then what is added."""
    stays, goes = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#."
    largest = max((each.now + each.raised)[resource] for each in tallies) or 1
    for each in tallies:
        ends = (each.after - each.raised).at_most(each.now), each.now, each.now + each.raised
        kept, now, whole = (round(end[resource] / largest * length) for end in ends)
        yield stays * kept + goes * (now - kept) + "+" * (whole - now)


def _print_rest(count: int, noun: str) -> None:
    if count > _SHOWN:
        say(f"and {counted(count - _SHOWN, f'more {noun}')}; -o json lists them all", "faint")


def _print_rules(audit: Audit) -> None:
    rows = (
        (name, f"{pods:,}", "" if pods else "matches none of these pods")
        for name, pods in audit.rules.items()
    )
    table(("RULE", "PODS", ""), rows, right=[1])


def _totals(audit: Audit, prices: Prices | None) -> Iterator[tuple[str, str]]:
    total, pods = audit.total, counted(audit.total.pods, "pod")
    yield "Requested now:", f"{' and '.join(_spelt(total.now))}, by {pods}"
    if total.measured:
        used = " and ".join(compress(_spelt(total.used), total.used))
        how = "the 95th percentile of CPU and the peak of memory"
        yield "Used:", f"{used}, by {counted(total.measured, 'measured pod')}, at {how}"
    if total.changing:
        change = _difference(total.would_save + total.unclaimed)
        yield "After:", f"{change}; {total.changing:,} of {pods} would change"
    else:
        yield (
            "After:",
            "not known, as nothing is measured" if audit.is_unmeasured else "no pod would change",
        )
    if audit.in_place:
        now = counted(audit.in_place, "running pod")
        yield "In place:", f"controller.resize.enabled resizes {now} with no restart"
    for why, waiting in audit.awaiting_restart.most_common(_SHOWN):
        yield "At a restart:", f"{counted(waiting, 'pod')}, as {why}"
    if any(total.would_move):
        yield (
            "",
            f"apart from that, {_difference(total.would_move)} requested by opportunistic pods",
        )
    if any(total.unclaimed):
        why = "autoscalers would use up the rest with more replicas"
        claimed = _difference(total.would_save) if any(total.would_save) else "nothing"
        yield "Claimed:", f"{claimed}, as {why}"
    if any(total.raised):
        yield "Cuts:", _difference(total.cut) if any(total.cut) else "none"
        yield "Raises:", _difference(NOTHING - total.raised)
    if prices:
        money = total.worth(prices)
        figure = prices.spelt(f"{abs(money):,.2f}")
        change = f"{figure} a month {'more' if money < 0 else 'less'}"
        yield "Money:", f"{change}, if the nodes follow the requests"
    if total.resized:
        resized = counted(max(total.resized - total.opportunistic, 0), "resized pod")
        yield "So far:", f"{_difference(total.saved)}, from {resized}"
    if total.opportunistic:
        spare = counted(total.opportunistic, "opportunistic pod")
        yield "", f"apart from that, {_difference(total.moved)} requested by {spare}"
    if audit.sources:
        yield "Measured by:", audit.sources


def _print_custom_owners(audit: Audit) -> None:
    say()
    say("Custom resources directly own pods, which are left as written:", "warning")
    for kind, pods in audit.custom_owners.most_common():
        say(f"{kind}: {counted(pods, 'pod')}", indent=2)
    say(
        "An operator that compares live pods with its own spec may replace them again and again. "
        "For those that do not, add this to podfit's rules:"
    )
    kinds = ", ".join(sorted({each.partition(".")[0] for each in audit.custom_owners}))
    for line in ("- name: operators", f"  match: {{owners: [{kinds}]}}", "  skip: false"):
        say(line, indent=2, wrap=False)


def _print_missed(audit: Audit) -> None:
    say()
    say(f"podfit should have resized {counted(audit.total.missed, 'pod')}, and has not:", "bad")
    missed = [row for row in _workloads(audit) if row[1].missed]
    for name, tally in missed[:_SHOWN]:
        say(f"{name}: {tally.missed:,} of {tally.pods:,}", indent=2)
    _print_rest(len(missed), "workload")
    say(
        "They are older than their namespace's settings, or podfit was not reached. "
        "Run `podfit check`, then restart them."
    )


def _spelt(requests: Capacity) -> tuple[str, str]:
    return f"{requests.cores:,.2f} cores", f"{requests.gib:,.2f} GiB"


def _difference(saving: Capacity) -> str:
    spelt = _spelt(Capacity(*map(abs, saving)))
    parts = [
        f"{text} {'less' if amount > 0 else 'more'}"
        for text, amount in zip(spelt, saving, strict=True)
        if amount
    ]
    return " and ".join(parts) or "the same requests"
