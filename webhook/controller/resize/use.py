"""What running containers use now, from Prometheus or the metrics API."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from policies.core.model.quantity import ONE
from webhook.cluster.api import Api, ApiError
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.controller import metrics
from webhook.controller.job import Job
from webhook.measuring.metrics_api import STALE_SECONDS, pod_samples
from webhook.measuring.promql import BY_CONTAINER, MEMORY_SERIES, MOST_BYTES, Reader, batches
from webhook.running.moves import PresentUse
from webhook.running.pods import RunningPod

_SECONDS_BETWEEN_READS = 0.04
_NAMESPACES_IN_A_QUERY = 20
_RESIDENT_SERIES = "container_memory_rss"


class _Seen(NamedTuple):
    at: float
    containers: Mapping[str, PresentUse]


class UseJob(Job):
    """A namespace that cannot be read has no use, so none of its pods is cut or raised by it."""

    def __init__(
        self,
        api: Api,
        prometheus: Prometheus | None,
        namespaces: Callable[[], Sequence[str]],
        interval: float,
    ) -> None:
        self._api, self._prometheus, self._namespaces = api, prometheus, namespaces
        self.interval = 2 * interval
        self._fresh_seconds = max(STALE_SECONDS, 2 * self.interval)
        # By namespace and pod.
        self._seen: dict[str, Mapping[str, _Seen]] = {}

    def of(self, pod: RunningPod) -> Mapping[str, PresentUse]:
        seen = self._seen.get(pod.namespace, {}).get(pod.name)
        # A StatefulSet's new pod has the name of the one before it.
        since = max(self._api.now() - self._fresh_seconds, pod.started_at)
        return seen.containers if seen and seen.at >= since else {}

    def stand_by(self) -> None:
        self._seen = {}

    def step(self) -> None:
        names = self._namespaces()
        self._seen = {name: self._seen.get(name, {}) for name in names}
        for batch in batches(names, str, _NAMESPACES_IN_A_QUERY if self._prometheus else 1):
            try:
                if self._prometheus:
                    self._seen |= self._query(self._prometheus, batch)
                else:
                    self._seen[batch[0]] = self._poll(batch[0])
            except (ApiError, PrometheusError) as error:
                metrics.note_failure("measure", "cannot read what running pods use", error)
                # Only a refusal can be particular to these namespaces.
                if isinstance(error, ApiError) and error.status != HTTPStatus.FORBIDDEN:
                    return
            time.sleep(_SECONDS_BETWEEN_READS)

    def _poll(self, namespace: str) -> dict[str, _Seen]:
        return {
            pod: _Seen(at, {sys.intern(name): PresentUse(*use) for name, use in containers.items()})
            for pod, (at, _, containers) in pod_samples(self._api, namespace).items()
        }

    def _query(
        self, prometheus: Prometheus, namespaces: Sequence[str]
    ) -> dict[str, Mapping[str, _Seen]]:
        reader, now = Reader(prometheus, namespaces, [".+"]), self._api.now()

        def latest(metric: str) -> dict[tuple[str, ...], int]:
            samples = f"last_over_time({metric}{reader.selector}[{STALE_SECONDS}s])"
            found = reader.values(f"{BY_CONTAINER} (0 < {samples} < {MOST_BYTES})", now)
            return {key: int(value) * ONE for key, value in found.items()}

        memory, resident = latest(MEMORY_SERIES), latest(_RESIDENT_SERIES)
        pods: dict[str, dict[str, dict[str, PresentUse]]] = {
            n: defaultdict(dict) for n in namespaces
        }
        for key, cores in reader.values(reader.cores, now).items():
            namespace, pod, container = key
            if key in memory and namespace in pods:
                use = PresentUse(math.ceil(cores * ONE), memory[key], resident.get(key))
                pods[namespace][pod][sys.intern(container)] = use
        return {
            namespace: {pod: _Seen(now, containers) for pod, containers in found.items()}
            for namespace, found in pods.items()
        }
