"""From the options of `podfit export` to its files, and what it says of them."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from policies.core.text import counted
from webhook.accounting.arguments import Grouping
from webhook.accounting.report import label_warnings
from webhook.cli.progress import progress_bar
from webhook.cli.surveying import SurveyOptions
from webhook.cli.terminal import say, say_causes, scope_of
from webhook.export.plan import ExportedWorkload, plan_export
from webhook.export.write import write_export
from webhook.report.causes import MARGIN, OTHER, cause_of
from webhook.runtime.errors import UserError


def run(*, directory: Path, surveying: SurveyOptions, by: Grouping, exit_code: bool) -> None:
    with progress_bar() as bar:
        survey = surveying.start(bar)
        groups = plan_export(survey, by)
    sources, warnings = survey.usage.sources(), survey.warnings()
    warnings += label_warnings(by, (group.name for group in groups))
    if groups and not sources:
        # "Nothing to change" would pass for a finding.
        off = "export writes only the sizes of right-size, which is off; add --set right-size=true"
        raise UserError("; ".join(survey.usage.warnings()) or off)
    written = write_export(directory, groups, sources or "")
    if sources:
        say(f"The measurements come from {sources}.")
    for folder, patched in written.items():
        what = f", with new requests for {counted(patched, 'workload')}" if patched else ""
        say(f"Wrote {folder}{what or '; its summary.md says why'}.")
    if not groups:
        scope = scope_of(survey.snapshot.namespaces, survey.selector)
        say(f"There are no pods that podfit would size in {scope}.")
    elif not written:
        say("No patch would change a request by a tenth or more, so nothing was written.")
    workloads = [each for listed in groups.values() for each in listed]
    _print_held(workloads)
    _print_left_out(workloads)
    for warning in warnings:
        say(warning, "warning", label="Warning: ")
    sys.exit(int(exit_code and bool(written)))


def _print_held(workloads: Iterable[ExportedWorkload]) -> None:
    """A request that podfit may not change must not pass for one that is right."""
    held = defaultdict[str, set[tuple[str, str]]](set)
    for workload in (each for each in workloads if not each.left_out):
        for request in workload.requests:
            cause = cause_of(request.why)
            if request.why and not request.changes and cause not in (MARGIN, OTHER):
                held[f"{cause.title}. {cause.step}"].add((workload.namespace, workload.owner.name))
    say_causes("Held back: ", held)


def _print_left_out(workloads: Iterable[ExportedWorkload]) -> None:
    causes: dict[str, list[tuple[str, str]]] = {}
    for each in workloads:
        if each.left_out:
            causes.setdefault(each.left_out, []).append((each.namespace, each.owner.name))
    say_causes("Left out: ", causes)
