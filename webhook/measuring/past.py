"""The usage histories that the controller would have, made in memory from Prometheus."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from policies.right_size.estimator import DAY, DAYS_KEPT
from policies.right_size.history import History
from webhook.cluster.prometheus import Prometheus
from webhook.measuring import evidence, queries
from webhook.measuring.pods import ObservedPod, WorkloadKey


def past_histories(
    prometheus: Prometheus,
    pods: Iterable[ObservedPod],
    now: float,
    progress: Callable[[int, int], None],
) -> dict[WorkloadKey, History]:
    """For the workloads with a pod that has yet to end. Raises PrometheusError."""
    by_key = defaultdict(list)
    for pod in pods:
        by_key[pod.key].append(pod)
    found, services = {}, []
    runs: list[ObservedPod] = []
    for key, own in by_key.items():
        if replicas := [pod for pod in own if pod.service]:
            found[key] = History(key[1], service=True)
            found[key].add((o for p in replicas for o in evidence.observe_shortages(p, now)), now)
            services.append(queries.ServicePods(key, replicas, (now // DAY - DAYS_KEPT) * DAY))
        elif any(pod.phase != "ended" for pod in own):
            found[key] = History(key[1], service=False)
            runs += (pod for pod in own if pod.phase == "ended")
    done, total = 0, len(services) + len(runs)
    for batch in queries.batches(services):
        progress(done, total)
        for key, days in queries.service_days(prometheus, batch, now).items():
            found[key].add(evidence.observe_days(days), now)
        done += len(batch)
    # One query covers the time from a batch's first run to its last, so they go in order.
    for ended in queries.batches(sorted(runs, key=lambda pod: pod.created)):
        progress(done, total)
        samples = queries.run_samples(prometheus, ended)
        for pod in ended:
            found[pod.key].add(evidence.observe_run(pod, samples.get(pod.id, {}), now), now)
        done += len(ended)
    return {key: history for key, history in found.items() if history}
