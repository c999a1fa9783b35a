"""Filling a report from the nodes and pods that are in the cluster now."""

from collections.abc import Collection, Mapping

from policies.core.guard.owners import autoscalers_of
from policies.core.model.autoscalers import HPA
from policies.core.model.capacity import Capacity
from policies.core.model.pod import Json
from policies.core.stored.pod import StoredPod
from policies.core.text import counted
from webhook.accounting.report import Savings, commonest_size, group_of
from webhook.accounting.reservation import read_reservation
from webhook.cluster.api import Api
from webhook.cluster.snapshot import Snapshot
from webhook.runtime.progress import Progress


def fill_from_cluster(
    report: Savings, api: Api, namespaces: Collection[str] | None, progress: Progress
) -> dict[str, Mapping[str, str]]:
    """Pods count only if they are the report's source. Returns the labels of the namespaces."""
    kinds = ["Node", HPA] if (from_pods := report.source == "pods") else ["Node"]
    # Counters outlive their namespace, so only without them is a missing one a misspelt one.
    if report.grouping.label or (namespaces and from_pods):
        kinds.insert(0, "Namespace")
    snapshot = Snapshot(api, namespaces, kinds)
    nodes = [Capacity.of(node.allocatable) for node in snapshot.objects.nodes]
    report.node = commonest_size(nodes)
    if from_pods:
        _add_pods(report, snapshot, nodes, progress)
    report.warnings += snapshot.warnings()
    return snapshot.objects.labels


def _add_pods(
    report: Savings, snapshot: Snapshot, nodes: list[Capacity], progress: Progress
) -> None:
    largest = [max(amounts) for amounts in zip(*nodes, strict=True)]
    outsized = []

    def enter(manifest: Json) -> None:
        held = read_reservation(stored := StoredPod(manifest))
        if not held or held.end < report.since:
            return
        around = snapshot.surroundings(held.namespace)
        labels = stored.pod.labels, around.labels
        ledger = report.groups[group_of(report.grouping, held.namespace, held.workload, *labels)]
        held.enter(ledger, report.since, report.until, autoscalers_of(stored.pod, around))
        report.covered = max(report.covered, report.until - max(held.start, report.since))
        name = f"{held.namespace}/{stored.metadata['name']}"
        if held.footprint.misfit:
            report.misfits[name] = held.footprint.misfit
        elif held.footprint.lowered and any(map(int.__gt__, held.footprint.written, largest)):
            outsized.append(name)

    snapshot.visit_pods(enter, None, progress)
    if outsized:
        report.warnings.append(
            f"the figures include {counted(len(outsized), 'pod')}, such as {outsized[0]}, "
            "whose record says that it asked for more than any node has now"
        )
