"""Writing an export: a Component and a summary for each group that has something to change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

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
) -> dict[Group, Path]:
    """Returns the folder of each group that was written. Raises UserError."""
    directory, written = ExportDirectory(root), {}
    for group, folder in folders_of(groups).items():
        placed = list(components_of(folder, groups[group]))
        withdrawn = [each for at, each in placed if withdraw_cuts(directory, at, each)]
        placed = [(at, each) for at, each in placed if each.patched]
        if not placed and not withdrawn:
            continue
        add_component(directory, folder)
        for component, workload in placed:
            add_patch(directory, component, workload)
        folders = sorted({folder, *(component for component, _ in placed)})
        title = "/".join(filter(None, reversed(group)))
        directory.set_section(folder / SUMMARY, summary_of(title, groups[group], folders, sources))
        written[group] = root / folder
    directory.save()
    return written
