"""Whether pods were sized before the HorizontalPodAutoscaler that now counts them."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from http import HTTPStatus

from policies.core.guard.owners import autoscalers_of
from policies.core.model.autoscalers import HPA
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod_sets import POD_SET_KINDS
from policies.core.model.workload import Workload, owner_of
from policies.core.stored.pod import StoredPod
from policies.core.text import counted
from webhook.accounting.replicas import unheeded_autoscalers
from webhook.check.findings import Finding
from webhook.cluster.api import Api, ApiError
from webhook.cluster.reader import PATHS, read_all, within
from webhook.cluster.static import StaticSource


def check_autoscalers(api: Api, namespaces: Collection[str]) -> Iterator[Finding]:
    """Raises ApiError. The account of `helm test` may not read pods, and so skips this."""
    try:
        yield from _findings(api, namespaces)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        yield Finding("skip", "You may not list the autoscalers, workloads and pods to compare.")


def _findings(api: Api, namespaces: Collection[str]) -> Iterator[Finding]:
    """Pods are read only in the namespaces that have such an autoscaler."""
    scaled = {each["metadata"]["namespace"] for each in read_all(api, PATHS[HPA])}
    for namespace in sorted(scaled.intersection(namespaces)):
        for (owner, autoscaler), pods in sorted(_unheeded_in(api, namespace).items()):
            restart = f"kubectl -n {namespace} rollout restart {owner.kind.lower()}/{owner.name}"
            yield Finding(
                "warn",
                f"In {namespace}, {counted(pods, 'pod')} of {owner} had requests changed "
                f"without regard to {HPA} {autoscaler} as it is now, so it may want other "
                "replicas.",
                "New pods are sized for it, so replace these.",
                restart if owner.kind in POD_SET_KINDS else "",
            )


def _unheeded_in(api: Api, namespace: str) -> Counter[tuple[Workload, str]]:
    found: Counter[tuple[Workload, str]] = Counter()
    objects = StaticSource()
    for kind in (HPA, *POD_SET_KINDS):
        for manifest in read_all(api, within(namespace, PATHS[kind])):
            objects.add(manifest | {"kind": kind})
    around = objects.around(namespace)
    for stored in map(StoredPod, read_all(api, within(namespace, "/api/v1/pods"))):
        # podfit has not sized a pod that it cannot read.
        with suppress(UnreadableError):
            for each in unheeded_autoscalers(stored, autoscalers_of(stored.pod, around)):
                found[owner_of(stored.pod), each.name] += 1
    return found
