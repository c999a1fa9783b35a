"""The usage histories that the controller would have, made in memory from Prometheus."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from policies.core.model.times import DAY
from policies.right_size.estimator import DAYS_KEPT
from policies.right_size.history import History
from policies.right_size.learned import Learned, read_learned
from policies.right_size.naming import history_name
from webhook.cluster.prometheus import Prometheus
from webhook.measuring import evidence
from webhook.measuring.day_queries import ServicePods, read_services
from webhook.measuring.harm import HarmWatch
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.promql import CPU_SERIES
from webhook.measuring.run_queries import read_runs
from webhook.measuring.source import ServiceUse

# A container that is younger may not have been scraped twice yet.
_SECONDS_FOR_A_RATE = 1800


class PastUse:
    """For the workloads with a pod that has yet to end."""

    def __init__(self, pods: Iterable[ObservedPod], now: float) -> None:
        self._now, self._pods = now, defaultdict[WorkloadKey, list[ObservedPod]](list)
        for pod in pods:
            self._pods[pod.key].append(pod)
        self.histories: dict[WorkloadKey, History] = {}
        # What could not be read, or not whole.
        self.warnings: list[str] = []

    def read(self, prometheus: Prometheus, progress: Callable[[int, int], None]) -> None:
        """Raises PrometheusError."""
        now, since = self._now, (self._now // DAY - DAYS_KEPT) * DAY
        active = [own for own in self._pods.values() if any(p.phase != "ended" for p in own)]
        ended = [pod for own in active for pod in own if any(evidence.concluded(pod))]
        replicas = filter(None, ([pod for pod in own if pod.service] for own in active))
        services = [ServicePods(each, since) for each in replicas]
        total, partial, without_cpu = len(services) + len(ended), 0, 0
        progress(0, total)
        for done, use in enumerate(read_services(prometheus, services, now, self._refused), 1):
            self._history(use.key).add(evidence.observe_days(use), now)
            partial += bool(use.days) and not use.is_whole
            without_cpu += _lacks_cpu(use)
            progress(done, total)
        for done, run in enumerate(read_runs(prometheus, ended, now, self._refused), 1):
            harm = HarmWatch().harm_in(run.pod, now)
            self._history(run.pod.key).add(evidence.observe_run(run, now), now, harm)
            progress(len(services) + done, total)
        self.histories = {key: history for key, history in self.histories.items() if history}
        if partial:
            self.warnings.append(
                f"Prometheus says that its answers about {partial} of the services are partial, "
                "so their requests are not lowered"
            )
        if without_cpu:
            self.warnings.append(
                f"Prometheus has the memory of {without_cpu} of the services but not their CPU; it "
                f"must scrape {CPU_SERIES} at least every two minutes"
            )

    def learned(self) -> dict[tuple[str, str], Learned]:
        """By the namespace and name that they would have as UsageHistories."""
        now = self._now
        return {
            (namespace, history_name(name)): read_learned(history.manifest(namespace, now)).at(now)
            for (namespace, name), history in self.histories.items()
        }

    def _history(self, key: WorkloadKey) -> History:
        return self.histories.setdefault(key, History(key[1]))

    def _refused(self, what: str, error: Exception) -> None:
        self.warnings.append(f"{what}: {error}")


def _lacks_cpu(use: ServiceUse) -> bool:
    seen = [r for day in use.days for r in day.replicas if r.seconds >= _SECONDS_FOR_A_RATE]
    return bool(seen) and all(each.cpu is None for each in seen)
