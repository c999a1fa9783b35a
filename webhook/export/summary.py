"""The Markdown that goes with a Component into a pull request."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from policies.core.model.quantity import format_quantity
from policies.core.text import counted, printable
from webhook.export.plan import ExportedRequest, ExportedWorkload

SUMMARY = "summary.md"
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]")
_HEADER = ("Workload", "Container", "Resource", "Old", "New", "Used", "Measured", "Why")


def summary_of(
    title: str,
    workloads: Sequence[ExportedWorkload],
    withdrawn: Sequence[ExportedWorkload],
    folders: Sequence[Path],
    sources: str,
) -> str:
    """`folders` are those of the Components. The first is the one that the summary is in."""
    taken_back = sorted(set(map(_name, withdrawn)))
    patched = len({*taken_back, *(_name(each) for each in workloads if each.patched)})
    parts = [
        f"# Requests for {_text(title)}",
        f"This changes the requests of {counted(patched, 'workload')}, and nothing else. The "
        f"measurements come from {_text(sources)}. *Used* is the peak of memory, and the 95th "
        "percentile of CPU. Once these requests are in Git, nothing raises them again after an "
        "OOM kill or an eviction, so watch the workloads after the rollout.",
        "List this directory under `components:` in your `kustomization.yaml`. If that file "
        "renames workloads, as `namePrefix` does, list it in a kustomization above that one. A "
        "patch for a workload that is not there has no effect. When you rename or remove a "
        "container, do so in its patch too, or the patch adds it again without an image. With "
        "Helm, copy the new requests into your values.",
    ]
    if apart := ", ".join(f"`{each.name}/`" for each in folders[1:]):
        parts.append(
            "Workloads with one name in several namespaces have a Component for each namespace, "
            f"to be listed after this one, and only where that namespace is built: {apart}."
        )
    if taken_back:
        parts.append(
            "It takes back cuts of an earlier export that never reached the cluster and no longer "
            f"hold, in {_text(', '.join(taken_back))}."
        )
    own = [each for each in workloads if not each.left_out]
    parts += _section("Changes", own, lambda w, request: request in w.patched)
    parts += _section(
        "Injected sidecars",
        own,
        ExportedWorkload.is_injected,
        "These containers are not in their workload's template, so no patch holds them. Set their "
        "requests where they are injected.",
    )
    if left_out := [each for each in workloads if each.left_out]:
        reasons = (f"- {_text(_name(each))}: {_text(each.left_out or '')}." for each in left_out)
        lead = "These workloads have no patch.\n\n" + "\n".join(reasons)
        parts += _section("Left out", left_out, lambda _, r: r.changes) or ["## Left out"]
        parts.insert(parts.index("## Left out") + 1, lead)
    parts += _section("Unchanged", own, lambda w, r: not r.changes and not w.is_injected(r))
    return "\n\n".join(parts)


def _section(
    heading: str,
    workloads: Sequence[ExportedWorkload],
    is_shown: Callable[[ExportedWorkload, ExportedRequest], bool],
    *lead: str,
) -> list[str]:
    rows = [tuple(_cells(w, each)) for w in workloads for each in w.requests if is_shown(w, each)]
    lines = (f"| {' | '.join(map(_text, row))} |" for row in (_HEADER, ["---"] * 8, *rows))
    return [f"## {heading}", *lead, "\n".join(lines)] if rows else []


def _cells(workload: ExportedWorkload, request: ExportedRequest) -> Iterator[str]:
    container, _, resource = request.field
    yield from (_name(workload), container, resource)
    for amount in (request.old, request.new, request.used):
        yield "none" if amount is None else format_quantity(amount, resource)
    yield from (counted(request.measured, "day" if request.by_the_day else "run"), request.why)


def _name(workload: ExportedWorkload) -> str:
    return f"{workload.owner.kind} {workload.namespace}/{workload.owner.name}"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
