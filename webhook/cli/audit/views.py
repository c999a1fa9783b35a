"""An audit as tables for people, and as JSON for programs."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import ONE
from policies.core.text import counted
from webhook.cli.terminal import say, table
from webhook.preview.audit import Audit
from webhook.preview.surveyed import NamespaceState
from webhook.preview.tally import Tally

FORMAT_VERSION = 1
# The length of the lists that grow with the number of pods. Every namespace is listed.
_SHOWN = 20
_BAR_LENGTH = 12
_FIGURES = ("PODS", "CORES", "AFTER", "GIB", "AFTER")

Row = tuple[str, Tally]


def _rank(tally: Tally) -> tuple[int, ...]:
    return -max(tally.now.cpu, tally.after.cpu), -max(tally.now.memory, tally.after.memory)


def _ranked(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (_rank(row[1]), row[0]))


def _workloads(audit: Audit) -> Iterator[Row]:
    for namespace, within in audit.namespaces.items():
        prefix = f"{namespace}/" if len(audit.namespaces) > 1 else ""
        for (kind, name), each in within.workloads.items():
            yield f"{prefix}{kind.lower()}/{name}", each.total


def _mode(namespace: NamespaceState) -> str:
    is_staged = namespace.mode == "enforce" and namespace.enforce_percent < 100
    return f"enforce {namespace.enforce_percent:g}%" if is_staged else namespace.mode


def print_audit(audit: Audit, scope: str) -> None:
    if audit.total.pods:
        namespaces = (
            (f"{name} ({_mode(each.state)})", each.total) for name, each in audit.namespaces.items()
        )
        _print_table("NAMESPACE (MODE)", _ranked(namespaces))
        say()
        workloads = _ranked(_workloads(audit))
        _print_table("WORKLOAD", workloads[:_SHOWN])
        _print_rest(len(workloads), "workload")
        say()
        if audit.rules:
            _print_rules(audit)
            say()
        _print_totals(audit.total)
    else:
        say(f"There are no running or pending pods in {scope}.")
    if audit.total.missed:
        _print_missed(audit)
    if audit.custom_owners:
        _print_custom_owners(audit)
    if audit.withheld:
        say()
    for why, pods in _withheld(audit)[:_SHOWN]:
        say(f"for {counted(pods, 'pod')}, {why}", "warning", label="Withheld: ")
    _print_rest(len(audit.withheld), "reason")
    if audit.warnings:
        say()
    for warning in audit.warnings:
        say(warning, "warning", label="Warning: ")


def _withheld(audit: Audit) -> list[tuple[str, int]]:
    return sorted(
        ((why, pods.total()) for why, pods in audit.withheld.items()), key=lambda each: -each[1]
    )


def _print_table(heading: str, rows: Sequence[Row]) -> None:
    largest = max(max(tally.now.cpu, tally.after.cpu) for _, tally in rows) or 1
    cells = []
    for name, tally in rows:
        now, after = tally.now, tally.after
        figures = (f"{each:,.2f}" for each in (now.cores, after.cores, now.gib, after.gib))
        picture = _bar(now.cpu / largest, after.cpu / largest)
        cells.append((name, f"{tally.pods:,}", *figures, picture))
    table((heading, *_FIGURES, "CORES"), cells, right=range(1, 6), wrapping=0)


def _bar(before: float, after: float) -> str:
    """Two fractions of a full bar in one: what stays, then what goes or is added."""
    stays, goes = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#."
    old, new = round(before * _BAR_LENGTH), round(after * _BAR_LENGTH)
    return stays * min(old, new) + goes * (old - new) + "+" * (new - old)


def _print_rest(count: int, noun: str) -> None:
    if count > _SHOWN:
        say(f"and {counted(count - _SHOWN, f'more {noun}')}; -o json lists them all", "faint")


def _print_rules(audit: Audit) -> None:
    rows = (
        (name, f"{pods:,}", "" if pods else "matches none of these pods")
        for name, pods in audit.rules.items()
    )
    table(("RULE", "PODS", ""), rows, right=[1])


def _print_totals(total: Tally) -> None:
    pods = counted(total.pods, "pod")
    rows = [("Requested now:", f"{' and '.join(_spelt(total.now))}, by {pods}")]
    if total.changing:
        change = _difference(total.would_save)
        rows.append(("After:", f"{change}; {total.changing:,} of {pods} would change"))
    else:
        rows.append(("After:", "no pod would change"))
    if any(total.would_move):
        change = _difference(total.would_move)
        rows.append(("", f"apart from that, {change} requested by opportunistic pods"))
    if total.resized:
        resized = counted(max(total.resized - total.opportunistic, 0), "resized pod")
        rows.append(("So far:", f"{_difference(total.saved)}, from {resized}"))
    if total.opportunistic:
        spare = counted(total.opportunistic, "opportunistic pod")
        rows.append(("", f"apart from that, {_difference(total.moved)} requested by {spare}"))
    table(None, rows)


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
        say(line, indent=2)


def _print_missed(audit: Audit) -> None:
    say()
    say(f"podfit should have resized {counted(audit.total.missed, 'pod')}, and has not:", "bad")
    missed = [row for row in _ranked(_workloads(audit)) if row[1].missed]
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


def as_json(audit: Audit) -> dict[str, Any]:
    namespaces = sorted(audit.namespaces.items(), key=lambda each: _rank(each[1].total))
    return {
        "version": FORMAT_VERSION,
        "total": _tally_json(audit.total),
        "namespaces": [
            {
                "name": namespace,
                "mode": within.state.mode,
                "enforcePercent": within.state.enforce_percent,
                **_tally_json(within.total),
                "workloads": [
                    {"kind": kind, "name": name, **_tally_json(workload.total)}
                    for (kind, name), workload in sorted(
                        within.workloads.items(), key=lambda each: _rank(each[1].total)
                    )
                ],
            }
            for namespace, within in namespaces
        ],
        "withheld": [{"why": why, "pods": pods} for why, pods in _withheld(audit)],
        "rules": [{"name": name, "pods": pods} for name, pods in audit.rules.items()],
        "customOwners": [{"kind": k, "pods": n} for k, n in audit.custom_owners.most_common()],
        "warnings": list(audit.warnings),
    }


def _tally_json(tally: Tally) -> dict[str, Any]:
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
        **spelt(now=tally.now, after=tally.after, saved=tally.saved, wouldSave=tally.would_save),
        "opportunistic": {
            "pods": tally.opportunistic,
            **spelt(moved=tally.moved, wouldMove=tally.would_move),
        },
    }
