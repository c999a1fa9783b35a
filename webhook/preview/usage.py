"""Where a survey's measurements come from: a Prometheus, or the cluster's usage histories."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Outcome
from policies.core.model.pod import Json, Pod
from policies.core.model.workload import Workload
from policies.core.stored.pod import StoredPod
from policies.core.text import counted
from policies.right_size import RightSize
from policies.right_size.history import History, read_history
from policies.right_size.learned import NO_HISTORY, Learned, history_key
from policies.right_size.naming import history_name
from policies.right_size.stored import KIND, HistoryError
from webhook.cluster.histories import ALL_HISTORIES
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.cluster.prometheus_service import find_prometheus
from webhook.cluster.reader import within
from webhook.cluster.snapshot import Snapshot
from webhook.measuring.past import PastUse
from webhook.measuring.pods import ObservedPod, WorkloadKey, read_observed_pod
from webhook.measuring.promql import CPU_SERIES, MEMORY_SERIES
from webhook.preview.histories import Histories
from webhook.preview.trial import Trial
from webhook.runtime.progress import Progress

UNUSED_PROMETHEUS = (
    "only right-size uses --prometheus, and it is off here; add --set right-size=true"
)


class Usage:
    """A Prometheus that is given comes before a usage history, and one that is found after it."""

    def __init__(self, snapshot: Snapshot, trial: Trial) -> None:
        self._snapshot, self._trial = snapshot, trial
        self.prometheus: Prometheus | None = None
        # The histories that were made from it.
        self.past: Histories = {}
        self._past_histories: dict[WorkloadKey, History] = {}
        self._is_given = False
        self._warnings: list[str] = []
        # Of the workloads that right-size is on for, by where their history came from.
        self._workloads = defaultdict[str, set[tuple[str, str]]](set)
        self._has_pods = False
        self._stored_in = lru_cache(1)(self._list_stored)

    def read_past(self, given: Prometheus | None, selector: str | None, progress: Progress) -> None:
        """Raises PrometheusError only for a server that was given."""
        snapshot, self._is_given = self._snapshot, given is not None
        names = snapshot.namespaces or snapshot.objects.labels or [""]
        if not given and not any(
            self._trial.may_right_size(snapshot.objects.around(n)) for n in names
        ):
            return
        try:
            self.prometheus = given or find_prometheus(snapshot.cluster.api, MEMORY_SERIES)
            if self.prometheus:
                past = PastUse(self._observed_pods(selector, progress), time.time())
                past.read(self.prometheus, partial(progress, "Reading past use"))
                self.past, self._past_histories = past.learned(), past.histories
                self._warnings += past.warnings
        except PrometheusError as error:
            if given:
                raise
            self.prometheus = None
            self._warnings.append(str(error))

    def look_up(self, pod: Pod, around: Surroundings, outcome: Outcome) -> Learned:
        """The pod's history, whose source is counted if the outcome went by it."""
        key = history_key(pod)
        (learned,) = around.providers[KIND](around.namespace, key) or (NO_HISTORY,)
        self._has_pods |= outcome.mode != "off"
        if RightSize.name in outcome.record.memos:
            name = around.namespace, key.name
            source = "past" if name in self.past else "stored" if learned.updated else "none"
            self._workloads[source].add(name)
        found: Learned = learned
        return found

    def history(self, namespace: str, workload: Workload) -> History | None:
        """Its measurements. Ask namespace by namespace, as one list of histories is kept."""
        name, stored = history_name(str(workload)), None
        if (namespace, name) in self._snapshot.histories_since:
            try:
                stored = read_history(self._stored_in(namespace).get(name, {}), time.time())
            except HistoryError:
                # The engine's reason already says so.
                stored = None
        past = self._past_histories.get((namespace, str(workload)))
        if past and stored:
            past.add((), time.time(), stored.harm)
        return past or stored

    @property
    def is_lacking(self) -> bool:
        """Whether right-size was on, and no workload had any measurement."""
        return set(self._workloads) == {"none"}

    def sources(self) -> str | None:
        """Such as `usage histories for 2 workloads, and nothing for 1 workload`."""
        if self.is_lacking:
            return None
        names = {
            "past": f"Prometheus at {self.prometheus and self.prometheus.url}",
            "stored": "podfit's usage histories",
            "none": "nothing",
        }
        parts = [
            f"{name} for {counted(len(self._workloads[source]), 'workload')}"
            for source, name in names.items()
            if source in self._workloads
        ]
        return ", and ".join(parts) or None

    def warnings(self) -> Iterator[str]:
        """A saving of 0 must not pass for a finding if no measurement went into it."""
        if self._is_given and self._has_pods and not self._workloads:
            yield UNUSED_PROMETHEUS
        elif self.prometheus and "none" in self._workloads and not self.past:
            labelled = ", and those of --prometheus-label" if self.prometheus.matchers else ""
            yield (
                f"Prometheus at {self.prometheus.url} has no measurements of these pods; it must "
                f"scrape cAdvisor's {MEMORY_SERIES} and {CPU_SERIES}, with the labels namespace, "
                f"pod and container{labelled}"
            )
        elif self.is_lacking:
            yield (
                "nothing has measured these pods, so what they could give back is not known; add "
                "--prometheus URL, or let podfit learn their use, which the chart's "
                "controller.learn.enabled turns on"
            )
        elif not self.prometheus and "none" in self._workloads:
            missing = counted(len(self._workloads["none"]), "workload")
            yield (
                f"podfit has no usage history of {missing}; add --prometheus URL to go by the "
                "use that Prometheus has recorded"
            )
        if self._is_given or "none" in self._workloads or self.past:
            yield from self._warnings

    def _observed_pods(self, selector: str | None, progress: Progress) -> list[ObservedPod]:
        snapshot, pods = self._snapshot, list[ObservedPod]()

        def observe(manifest: Json) -> None:
            stored = StoredPod(manifest)
            around = snapshot.surroundings(stored.metadata["namespace"])
            # The rules may be newer than the pod, or podfit not installed yet.
            stored.pod = self._trial.engine.grouped(stored.pod, around)
            has_history = (
                around.namespace,
                history_key(stored.pod).name,
            ) in snapshot.histories_since
            if self._is_given or (not has_history and self._trial.may_right_size(around)):
                pods.append(read_observed_pod(stored))

        snapshot.visit_pods(observe, selector, progress)
        return pods

    def _list_stored(self, namespace: str) -> dict[str, Json]:
        found = self._snapshot.cluster.items(KIND, within(namespace, ALL_HISTORIES))
        return {each["metadata"]["name"]: each for each in found}
