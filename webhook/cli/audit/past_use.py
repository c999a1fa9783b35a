"""`audit --prometheus`: the usage histories that the controller would have, made in memory."""

import contextlib
import time

from policies.core.model.parsing import UnreadableError
from policies.core.stored.pod import StoredPod
from policies.right_size.learned import read_learned
from policies.right_size.naming import history_name
from webhook.cli import terminal
from webhook.cluster.prometheus import Prometheus
from webhook.measuring.past import past_histories
from webhook.measuring.pods import read_observed_pod
from webhook.measuring.queries import CPU_SERIES, MEMORY_SERIES
from webhook.preview.histories import Histories
from webhook.preview.snapshot import Snapshot
from webhook.preview.tally import Audit


def read_past_use(prometheus: Prometheus, snapshot: Snapshot, selector: str | None) -> Histories:
    """Raises ApiError or PrometheusError."""
    now, pods = time.time(), []
    with terminal.progress("Finding workloads") as advance:
        for manifest in snapshot.pods(selector, advance):
            # The audit itself names a pod that cannot be read.
            with contextlib.suppress(UnreadableError):
                pods.append(read_observed_pod(StoredPod(manifest)))
    with terminal.progress("Reading past use") as advance:
        found = past_histories(prometheus, pods, now, advance)
    return {
        (namespace, history_name(workload)): read_learned(history.manifest(namespace, now))
        for (namespace, workload), history in found.items()
    }


def why_unused(prometheus: Prometheus, histories: Histories, audit: Audit) -> str | None:
    """A saving of 0 must not pass for a finding if no measurement went into it."""
    if not audit.tried_right_size:
        return "only right-size uses --prometheus, and it is off here; add --set right-size=true"
    if not histories:
        return (
            f"Prometheus at {prometheus.url} has no use of these pods; it must scrape cAdvisor's "
            f"{MEMORY_SERIES} and {CPU_SERIES}, with the labels namespace, pod and "
            "container"
        )
    return None
