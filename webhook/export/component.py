"""The files of a kustomize Component, as additions to what an earlier export wrote."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from policies.core.model.quantity import format_quantity, parse_quantity
from policies.core.model.resources import Field
from policies.core.model.workload import Workload
from webhook.accounting.report import NO_LABEL, Group
from webhook.export.directory import ExportDirectory
from webhook.export.owners import PATCHABLE
from webhook.export.plan import ExportedWorkload

KUSTOMIZATION = "kustomization.yaml"
_LONGEST_NAME = 100
_COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}


def folders_of(groups: Iterable[Group]) -> dict[Group, Path]:
    """Some file systems ignore case, so names that differ only in case are kept apart too."""
    names = {group: "/".join(filter(None, reversed(group))) for group in groups}
    alike = Counter(name.lower() for name in names.values())
    return {
        group: Path(
            # No label's value starts with an underscore.
            "_unlabelled"
            if name == NO_LABEL
            else _file_name(name, is_ambiguous=alike[name.lower()] > 1 and name != name.lower())
        )
        for group, name in names.items()
    }


def components_of(
    directory: ExportDirectory,
    folder: Path,
    workloads: Sequence[ExportedWorkload],
    namespaces_of: Mapping[Workload, Set[str]],
) -> Iterator[tuple[Path, ExportedWorkload]]:
    """A patch names no namespace, so namesakes go into a Component for each namespace.

    The group's Component is listed in each of its namespaces, so another group's workload there is
    a namesake too. A patch that was once put apart stays there, as its namesake may only be idle.
    """
    reached = {each.namespace for each in workloads}
    for each in workloads:
        if not each.left_out:
            apart = folder / each.namespace
            has_namesake = len(namespaces_of[each.owner] & reached) > 1
            was_apart = directory.has(apart / _patch_name(each))
            origin = f"the {each.owner.kind} with the UID {each.uid}, in {each.namespace}"
            for component in (folder, apart):
                directory.add_origin(component / _patch_name(each), origin)
            yield apart if has_namesake or was_apart else folder, each


def add_component(directory: ExportDirectory, folder: Path) -> None:
    # kustomize refuses a directory with two such files.
    directory.require_absent(folder / "kustomization.yml", folder / "Kustomization")
    with directory.editing(folder / KUSTOMIZATION, _COMPONENT) as component:
        component["patches"] = component.get("patches") or []


def add_patch(directory: ExportDirectory, folder: Path, workload: ExportedWorkload) -> None:
    """What an earlier export set stays, since the workload's own manifest still lacks it."""
    (kind, name), patchable = workload.owner, PATCHABLE[workload.owner.kind]
    file_name = _patch_name(workload)
    add_component(directory, folder)
    with directory.editing(folder / KUSTOMIZATION, _COMPONENT) as component:
        patches = component["patches"]
        if all(each.get("path") != file_name for each in patches):
            # With a target, a workload that another repository holds is passed over. The name is
            # a regular expression, in which only a dot is special.
            group = patchable.api_version.partition("/")[0]
            target = {"group": group, "kind": kind, "name": name.replace(".", r"\.")}
            patches.append({"path": file_name, "target": target})
    empty = {"apiVersion": patchable.api_version, "kind": kind, "metadata": {"name": name}}
    with directory.editing(folder / file_name, empty) as spec:
        for key in (*patchable.template_path, "spec"):
            spec = spec.setdefault(key, {})  # noqa: PLW2901
        for key, names in workload.containers.items():
            if entries := _entries(spec.get(key) or [], names, workload):
                spec[key] = entries
            else:
                spec.pop(key, None)


def withdraw_cuts(directory: ExportDirectory, folder: Path, workload: ExportedWorkload) -> bool:
    """Takes back what an earlier export cut, if that never reached the cluster and is now wrong."""
    if not directory.has(path := folder / _patch_name(workload)):
        return False
    kept = {each.field: each.old for each in workload.requests if not each.changes}
    is_changed = False
    with directory.editing(path, {}) as patch:
        spec = reduce(getitem, (*PATCHABLE[workload.owner.kind].template_path, "spec"), patch)
        for entry in (each for key in workload.containers for each in spec.get(key) or ()):
            requests = entry.get("resources", {}).get("requests", {})
            for resource, text in requests.items():
                old = kept.get(Field(entry["name"], "requests", resource))
                if old and parse_quantity(text) < old:
                    requests[resource], is_changed = format_quantity(old, resource), True
    return is_changed


def _patch_name(workload: ExportedWorkload) -> str:
    return _file_name(f"{workload.owner.kind.lower()}-{workload.owner.name}") + ".yaml"


def _entries(
    earlier: Sequence[dict[str, Any]], names: Sequence[str], workload: ExportedWorkload
) -> list[Mapping[str, Any]]:
    """kustomize moves a patch's containers to the front, so those before them are named too."""
    by_name = {each["name"]: each for each in earlier}
    entries = {name: by_name.get(name) or {"name": name} for name in names}
    for (name, _, resource), _, new, *_ in workload.patched:
        if name in entries and new is not None:
            requests = entries[name].setdefault("resources", {}).setdefault("requests", {})
            requests[resource] = format_quantity(new, resource)
    # One that the template no longer has is not podfit's to delete.
    listed = [*entries.values(), *(each for each in earlier if each["name"] not in entries)]
    while listed and len(listed[-1]) == 1:
        listed.pop()
    return list(listed)


def _file_name(text: str, *, is_ambiguous: bool = False) -> str:
    name = re.sub(r"[^-.\w]+", "-", text, flags=re.ASCII)[:_LONGEST_NAME].strip("-.")
    if name == text and not is_ambiguous:
        return name
    return f"{name or 'group'}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
