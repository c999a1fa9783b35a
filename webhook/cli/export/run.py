"""From the options of `podfit export` to its files, and what it says of them."""

import sys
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
from webhook.report.causes import UNMEASURED, cause_of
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
    for group, folder in written.items():
        patched = sum(bool(each.patched) for each in groups[group])
        what = f"with new requests for {counted(patched, 'workload')}"
        say(f"Wrote {folder}, {what if patched else 'to take back cuts that no longer hold'}.")
    if not groups:
        say(f"There are no pods that podfit would size in {scope_of(survey.snapshot.namespaces)}.")
    elif not written:
        say("No patch would change a request by a tenth or more, so nothing was written.")
    workloads = [each for listed in groups.values() for each in listed]
    if waiting := sum(map(_is_waiting, workloads)):
        say(
            f"In {waiting:,} of {counted(len(workloads), 'workload')}, requests stay as they are "
            "because they have not been measured for long enough."
        )
    _print_left_out(workloads)
    for warning in warnings:
        say(warning, "warning", label="Warning: ")
    sys.exit(int(exit_code and bool(written)))


def _is_waiting(workload: ExportedWorkload) -> bool:
    unchanged = (each for each in workload.requests if not each.changes)
    return any(cause_of(each.why) is UNMEASURED for each in unchanged)


def _print_left_out(workloads: Iterable[ExportedWorkload]) -> None:
    causes: dict[str, list[tuple[str, str]]] = {}
    for each in workloads:
        if each.left_out:
            causes.setdefault(each.left_out, []).append((each.namespace, each.owner.name))
    say_causes("Left out: ", causes)
