"""The report as a table for people, and as JSON for programs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import click

from policies.core.model.pod import Amounts, Container, Pod
from policies.core.model.quantity import CPU, MEMORY, format_quantity
from policies.core.model.resources import POD_LEVEL, SIDES, Field
from policies.core.record.annotation import PRIORITY_FIELD, Record
from policies.core.systems import named_workload
from policies.core.text import counted
from webhook.cli.terminal import complain, print_json, say, table
from webhook.documents.kubectl_yaml import dump_documents
from webhook.preview.manifests.explanation import Explanation
from webhook.preview.manifests.report import Preview
from webhook.preview.manifests.rewrite import rewrite
from webhook.preview.manifests.templates import Template
from webhook.preview.sizes import readable

FORMAT_VERSION = 1
_WHOLE_POD = "(pod)"


def print_output(report: Preview, form: str, *, only_changed: bool) -> None:
    inputs = report.inputs
    if form == "json":
        print_json(_as_json(report, only_changed))
    elif form == "yaml":
        _print_yaml(report, only_changed)
    elif report.explanations or inputs.skipped or not inputs.errors:
        _print_report(report, only_changed)
    for error in inputs.errors:
        complain(error)


def _title(workload: Template) -> str:
    return f"{workload.given.kind} {workload.given.namespace}/{workload.name}"


def _skip_lines(report: Preview) -> Iterator[str]:
    for given, why in report.inputs.skipped:
        yield f"{given.kind} {given.name}".rstrip() + f" ({given.place}): {why}"


def _print_yaml(report: Preview, only_changed: bool) -> None:
    for each in report.explanations:
        for warning in (*each.warnings, *rewrite(each, report.inputs, report.engine)):
            complain(f"warning: {_title(each.workload)}: {warning}")
    for line in _skip_lines(report):
        complain(f"warning: skipped {line}")
    for warning in report.warnings:
        complain(f"warning: {warning}")
    edited = (each.workload.document for each in report.explanations if each.changed)
    documents = filter(None, edited) if only_changed else report.inputs.documents
    click.echo(dump_documents(documents), nl=False)


def _print_report(report: Preview, only_changed: bool) -> None:
    shown = [each for each in report.explanations if each.changed or not only_changed]
    for index, explanation in enumerate(shown):
        if index:
            say()
        _print_explanation(explanation, only_changed)
    if not report.explanations:
        nothing = "There is no pod in the input, and nothing that makes pods."
        say("Nothing in the input could be sized." if report.inputs.skipped else nothing)
    elif len(report.explanations) > 1 or not shown:
        changed = sum(each.changed for each in report.explanations)
        if shown:
            say()
        say(f"{changed} of {counted(len(report.explanations), 'workload')} would change", "strong")
        pods = counted(sum(each.replicas for each in report.explanations), "pod")
        say(_compared(*_totals(report.explanations)), label=f"Requests of {pods}: ", indent=2)
    if report.sources:
        say(f"The measurements come from {report.sources}.")
    if report.left_out:
        why = "whose pods are counted under another object in the input"
        say(f"Not shown: {counted(report.left_out, 'object')} {why}.")
    hidden = [each for each in report.explanations if only_changed and not each.changed]
    if withheld := sum(bool(each.record.withheld) for each in hidden):
        workloads = counted(withheld, "workload")
        say(f"Not shown: {workloads} whose changes are withheld. Leave out --changed to see why.")
    warnings = [f"{_title(each.workload)}: {text}" for each in hidden for text in each.warnings]
    for label, lines in (
        ("Skipped: ", _skip_lines(report)),
        ("Warning: ", warnings + report.warnings),
    ):
        for line in lines:
            say()
            say(line, "warning", label=label)


def _print_explanation(explanation: Explanation, only_changed: bool) -> None:
    before, after, record = explanation.before, explanation.after, explanation.record
    say(_title(explanation.workload) + ("" if explanation.changed else ": no change"), "strong")
    header = ("CONTAINER", "FIELD", "BEFORE", "AFTER", "WHY")
    sized_earlier = explanation.earlier.changes or explanation.earlier.priority_changes
    if sized_earlier:
        say("podfit has already made these changes:", indent=2)
        table(header, _rows(explanation.earlier, before), indent=2)
        if explanation.changed:
            say("With these settings it would make these:", indent=2)
    if explanation.changed or not sized_earlier:
        rows = (row for row in _rows(record, after) if row[-1] or not only_changed)
        table(header, rows, indent=2)
    for line in _withheld(record if explanation.outcome.edit else explanation.earlier):
        say(line, "warning", label="Withheld: ", indent=2)

    summary = {
        "QoS class:": _from_to(before.qos_class, after.qos_class),
        "Pod requests:": _compared(before.charged("requests"), after.charged("requests")),
    }
    if explanation.replicas != 1:
        summary[f"Times {explanation.replicas}:"] = _compared(*_totals([explanation]))
    if named := named_workload(explanation.outcome.written):
        summary["Workload:"] = str(named)
    if explanation.outcome.rules:
        summary["Rules:"] = ", ".join(explanation.outcome.rules)
    for label, text in summary.items():
        say(text, label=f"{label:14} ", indent=2)
    for warning in explanation.warnings:
        say(warning, "warning", label="Warning: ", indent=2)


def _rows(record: Record, pod: Pod) -> Iterator[tuple[str, ...]]:
    """Every value of every container, since a reason often points to one that has not changed."""
    rows: dict[str, list[tuple[str, ...]]] = {name: [] for name in pod.by_name}
    changed = {change.field for change in record.changes}
    for field, old, new, policy, why in record.changes:
        row = (field.path, _amount(old, field), _amount(new, field), f"{policy}: {why}")
        rows.setdefault(field.container, []).append(row)
    for name, holder in pod.by_name.items():
        for side in SIDES:
            for resource, amount in holder.side(side).items():
                if (field := Field(name, side, resource)) not in changed:
                    rows[name].append((field.path, *[_amount(amount, field)] * 2, ""))
    for was, now, policy, why in record.priority_changes:
        row = (PRIORITY_FIELD, was or "-", now or "-", f"{policy}: {why}")
        rows.setdefault(POD_LEVEL, []).append(row)

    last_reason = ""
    for name, own in rows.items():
        own.sort(key=lambda row: (not row[0].startswith("requests."), row[0]))
        for *cells, reason in own or [("-", "-", "-", "")]:
            repeated = reason and reason == last_reason
            last_reason = reason or last_reason
            yield name or _WHOLE_POD, *cells, "as above" if repeated else reason


def _amount(amount: int | None, field: Field) -> str:
    return "-" if amount is None else format_quantity(amount, field.resource)


def _withheld(record: Record) -> Iterator[str]:
    """One line for the containers that share a reason."""
    groups: dict[tuple[str, str | None, str], list[str]] = {}
    for policy, why, path, container, _ in record.withheld:
        groups.setdefault((policy, path, why), []).extend([container] if container else [])
    for (policy, path, why), containers in groups.items():
        what = " of ".join(filter(None, (path, ", ".join(containers))))
        yield f"{policy}{', ' if what else ''}{what}: {why}"


def _from_to(before: str, after: str) -> str:
    return before if before == after else f"{before} -> {after}"


def _compared(before: Amounts, after: Amounts) -> str:
    parts = []
    for resource in sorted({*before, *after}, key=lambda name: (name not in (CPU, MEMORY), name)):
        amounts = before.get(resource, 0), after.get(resource, 0)
        old, new = (readable(amount, resource, beside=max(amounts)) for amount in amounts)
        parts.append(f"{resource} {_from_to(old, new)}")
    return ", ".join(parts) or "none"


def _totals(explanations: Iterable[Explanation]) -> tuple[Amounts, Amounts]:
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for each in explanations:
        for total, pod in ((before, each.before), (after, each.after)):
            total.update({k: v * each.replicas for k, v in pod.charged("requests").items()})
    return before, after


def _as_json(report: Preview, only_changed: bool) -> dict[str, Any]:
    shown = (each for each in report.explanations if each.changed or not only_changed)
    return {
        "version": FORMAT_VERSION,
        "changed": report.changed,
        "workloads": [_explanation_json(each) for each in shown],
        "skipped": [
            {"kind": given.kind, "name": given.name, "file": given.source, "why": why}
            for given, why in report.inputs.skipped
        ],
        "totalRequests": _pair(*map(_spelt, _totals(report.explanations))),
        "sources": report.sources,
        "warnings": report.warnings,
        "errors": report.inputs.errors,
    }


def _explanation_json(explanation: Explanation) -> dict[str, Any]:
    workload, before, after = explanation.workload, explanation.before, explanation.after
    record = explanation.record.as_json()
    return {
        "kind": workload.given.kind,
        "namespace": workload.given.namespace,
        "name": workload.name,
        "file": workload.given.source,
        "replicas": explanation.replicas,
        "changed": explanation.changed,
        "containers": [
            {"name": old.name, "role": old.role, **_pair(_resources(old), _resources(new))}
            for old, new in zip(before.containers, after.containers, strict=True)
        ],
        "changes": record["changes"],
        "withheld": record.get("withheld", []),
        "earlierChanges": explanation.earlier.as_json()["changes"],
        "rules": list(explanation.outcome.rules),
        "qosClass": _pair(before.qos_class, after.qos_class),
        "podRequests": _pair(*(_spelt(pod.charged("requests")) for pod in (before, after))),
        "totalRequests": _pair(*map(_spelt, _totals([explanation]))),
        "warnings": explanation.warnings,
    }


def _pair(before: object, after: object) -> dict[str, object]:
    return {"before": before, "after": after}


def _resources(container: Container) -> dict[str, dict[str, str]]:
    return {"requests": _spelt(container.requests), "limits": _spelt(container.limits)}


def _spelt(amounts: Amounts) -> dict[str, str]:
    return {resource: format_quantity(amounts[resource], resource) for resource in sorted(amounts)}
