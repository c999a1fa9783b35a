"""An audit of a cluster, with the usage histories that it has or that Prometheus implies."""

import time
from functools import partial

from policies.core.model.pod import Json
from policies.core.stored.pod import StoredPod
from webhook.cluster.prometheus import Prometheus
from webhook.cluster.snapshot import Snapshot
from webhook.measuring.past import PastUse
from webhook.measuring.pods import ObservedPod, read_observed_pod
from webhook.measuring.promql import CPU_SERIES, MEMORY_SERIES
from webhook.preview.auditor import Auditor
from webhook.preview.installed import Installed
from webhook.preview.tally import Audit
from webhook.preview.trial import Trial
from webhook.runtime.progress import Progress


def audit_pods(
    snapshot: Snapshot,
    selector: str | None,
    installed: Installed,
    trial: Trial,
    prometheus: Prometheus | None,
    progress: Progress,
) -> Audit:
    """Raises ApiError or PrometheusError."""
    past = _read_past_use(prometheus, snapshot, trial, selector, progress) if prometheus else None
    past_use = past.learned() if past else {}
    audit = Auditor(snapshot, installed, trial, past_use).run(selector, progress)
    for warning in past.warnings if past else ():
        audit.warn(warning)
    # A saving of 0 must not pass for a finding if no measurement went into it.
    if not prometheus and trial and audit.lacks_histories:
        audit.warn("with --prometheus URL, right-size goes by past use and needs no usage history")
    elif prometheus and audit.total.pods and not audit.tried_right_size:
        audit.warn(
            "only right-size uses --prometheus, and it is off here; add --set right-size=true"
        )
    elif prometheus and audit.total.pods and not past_use:
        audit.warn(
            f"Prometheus at {prometheus.url} has no measurements of these pods; it must scrape "
            f"cAdvisor's {MEMORY_SERIES} and {CPU_SERIES}, with the labels namespace, pod and "
            "container"
        )
    if installed.doubt:
        audit.warn(installed.doubt)
    return audit


def _read_past_use(
    prometheus: Prometheus,
    snapshot: Snapshot,
    trial: Trial,
    selector: str | None,
    progress: Progress,
) -> PastUse:
    """The usage histories that the controller would have, made in memory."""
    now, pods = time.time(), list[ObservedPod]()

    def observe(manifest: Json) -> None:
        stored = StoredPod(manifest)
        # The rules may be newer than the pod, or podfit not installed yet.
        around = snapshot.surroundings(stored.metadata["namespace"])
        stored.pod = trial.engine.grouped(stored.pod, around)
        pods.append(read_observed_pod(stored))

    snapshot.visit_pods(observe, selector, progress)
    past = PastUse(pods, now)
    past.read(prometheus, partial(progress, "Reading past use"))
    return past
