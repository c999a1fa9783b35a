"""Writing an export: a Component and a summary for each group that has something to change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from policies.core.model.workload import Workload
from webhook.accounting.report import Group
from webhook.export.component import (
    add_component,
    add_patch,
    components_of,
    folders_of,
    withdraw_cuts,
)
from webhook.export.directory import ExportDirectory
from webhook.export.plan import ExportedWorkload
from webhook.export.summary import SUMMARY, summary_of


def write_export(
    root: Path, groups: Mapping[Group, Sequence[ExportedWorkload]], sources: str
) -> dict[Path, int]:
    """Returns each Component that was written, with its number of patches. Raises UserError."""
    directory, written = ExportDirectory(root), dict[Path, int]()
    namespaces_of = defaultdict[Workload, set[str]](set)
    for each in chain.from_iterable(groups.values()):
        namespaces_of[each.owner].add(each.namespace)
    for group, folder in folders_of(groups).items():
        placed = list(components_of(directory, folder, groups[group], namespaces_of))
        # A patch from before there was a namesake is in the group's Component, and reaches both.
        withdrawn = [
            each
            for at, each in placed
            for component in {folder, at}
            if withdraw_cuts(directory, component, each)
        ]
        placed = [(at, each) for at, each in placed if each.patched]
        if not placed and not withdrawn:
            continue
        add_component(directory, folder)
        for component, workload in placed:
            add_patch(directory, component, workload)
        folders = sorted({folder, *(component for component, _ in placed)})
        title = "/".join(filter(None, reversed(group)))
        summary = summary_of(title, groups[group], withdrawn, folders, sources)
        directory.set_section(folder / SUMMARY, summary)
        written |= {root / each: sum(at == each for at, _ in placed) for each in folders}
    directory.save()
    return written
