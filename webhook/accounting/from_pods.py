"""Filling a report from the pods that are still in the cluster."""

from collections.abc import Callable, Iterator, Mapping

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Pod
from policies.core.stored.pod import StoredPod
from policies.core.text import counted
from webhook.accounting.arguments import Grouping
from webhook.accounting.cluster import Cluster
from webhook.accounting.report import NO_LABEL, Group, Report, commonest_size
from webhook.accounting.reservation import Reservation, read_reservation

Progress = Callable[[int, int | None], None]


def fill_from_pods(report: Report, cluster: Cluster, progress: Progress) -> None:
    labels = cluster.namespace_labels() if report.grouping.label or cluster.namespace else {}
    autoscalers, nodes = cluster.autoscalers(), cluster.node_sizes()
    report.node = commonest_size(nodes)
    largest = [max(amounts) for amounts in zip(*nodes, strict=True)]
    outsized = []
    for name, pod, held in _reservations(report, cluster, progress):
        group = _group(report.grouping, held, pod, labels.get(held.namespace, {}))
        scaling = autoscalers.get((held.namespace, held.workload), ())
        held.enter(report.groups[group], report.since, report.until, scaling)
        report.covered = max(report.covered, report.until - max(held.start, report.since))
        if held.footprint.misfit:
            report.misfits[name] = held.footprint.misfit
        elif held.footprint.lowered and any(map(int.__gt__, held.footprint.written, largest)):
            outsized.append(name)
    if outsized:
        report.warnings.append(
            f"the figures include {counted(len(outsized), 'pod')}, such as {outsized[0]}, "
            "recorded as written larger than any node is now"
        )


def _reservations(
    report: Report, cluster: Cluster, progress: Progress
) -> Iterator[tuple[str, Pod, Reservation]]:
    read = 0
    for page, remaining in cluster.pod_pages():
        for manifest in page:
            name = "{namespace}/{name}".format_map(manifest["metadata"])
            try:
                held = read_reservation(stored := StoredPod(manifest))
            except UnreadableError as error:
                report.warnings.append(f"the pod {name} is left out: {error}")
                continue
            if held and held.end >= report.since:
                yield name, stored.pod, held
        read += len(page)
        progress(read, None if remaining is None else read + remaining)


def _group(grouping: Grouping, held: Reservation, pod: Pod, outer: Mapping[str, str]) -> Group:
    if grouping.by == "workload":
        return Group(str(held.workload), held.namespace)
    if grouping.by == "label":
        return Group(pod.labels.get(grouping.label) or outer.get(grouping.label) or NO_LABEL)
    return Group(held.namespace)
