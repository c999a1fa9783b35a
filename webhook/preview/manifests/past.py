"""`explain --prometheus`: what the pods of the input's workloads have used."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.parsing import UnreadableError
from policies.core.model.times import format_time
from policies.core.stored.pod import StoredPod
from policies.right_size.learned import history_key
from policies.right_size.stored import KIND
from webhook.cluster.api import Api
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.cluster.prometheus_service import find_prometheus
from webhook.measuring.past import PastUse
from webhook.measuring.pods import ObservedPod, read_observed_pod
from webhook.measuring.promql import MEMORY_SERIES
from webhook.preview.histories import Histories
from webhook.preview.manifests.admission import as_sent
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.templates import GENERATED_SUFFIX, Template
from webhook.preview.trial import Trial
from webhook.preview.usage import UNUSED_PROMETHEUS

# More would only make the reading slower.
_MOST_REPLICAS = 100
_MOST_NAMED = 4


class PastOfInput:
    """Past pods are found by the names that their workload gives them."""

    def __init__(
        self, inputs: Inputs, trial: Trial, surroundings_of: Callable[[str], Surroundings]
    ) -> None:
        self._inputs, self._trial, self._surroundings_of = inputs, trial, surroundings_of
        self._now = time.time()
        self.sources: str | None = None
        self.warnings: list[str] = []

    def read(
        self, templates: Iterable[Template], given: Prometheus | None, api: Api | None
    ) -> Histories:
        """Without `given`, a Prometheus is looked for, for the workloads that have no history."""
        pods: list[ObservedPod] = []
        for each in templates:
            # One that cannot be read is reported when it is explained.
            with suppress(UnreadableError):
                pods += self._replicas(each, even_with_history=given is not None)
        if not pods:
            if given:
                self.warnings.append(UNUSED_PROMETHEUS)
            return {}
        try:
            prometheus = given or (api and find_prometheus(api, MEMORY_SERIES))
            return self._read(prometheus, pods) if prometheus else {}
        except PrometheusError as error:
            if given:
                raise
            self.warnings.append(str(error))
            return {}

    def _read(self, prometheus: Prometheus, pods: list[ObservedPod]) -> Histories:
        past = PastUse(pods, self._now)
        past.read(prometheus, lambda _done, _total: None)
        self.sources = f"Prometheus at {prometheus.url}" if past.histories else None
        self.warnings += past.warnings
        if unseen := sorted({pod.key for pod in pods} - past.histories.keys()):
            names = ", ".join(f"{name} in {where}" for where, name in unseen[:_MOST_NAMED])
            names += f" and {len(unseen) - _MOST_NAMED} more" if unseen[_MOST_NAMED:] else ""
            self.warnings.append(
                f"Prometheus at {prometheus.url} has no past of {names}. A service's pods are "
                "found by its name and its namespace, which -n can give; a job's runs are found "
                "only by `podfit audit`"
            )
        return past.learned()

    def _replicas(self, template: Template, *, even_with_history: bool) -> Iterator[ObservedPod]:
        """Their number matters: hours that replicas spent side by side do not add up to a day."""
        around = self._surroundings_of(template.given.namespace)
        if not self._trial.may_right_size(around):
            return
        manifest = as_sent(template, around, self._inputs)
        metadata = manifest["metadata"]
        name = metadata.get("name") or f"{metadata.get('generateName')}{GENERATED_SUFFIX}"
        identity = {"namespace": around.namespace, "name": name, "uid": name}
        metadata = {**metadata, **identity, "creationTimestamp": format_time(self._now)}
        stored = StoredPod({**manifest, "metadata": metadata})
        stored.pod = self._trial.engine.grouped(stored.pod, around)
        if even_with_history or not around.providers[KIND](
            around.namespace, history_key(stored.pod)
        ):
            yield (first := read_observed_pod(stored))
            for number in range(1, min(template.replicas or template.running, _MOST_REPLICAS)):
                yield first._replace(name=f"{name}-{number}")
