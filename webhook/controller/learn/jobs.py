"""The learning job, which is four loops: measuring, noticing ends, reading them, and writing."""

from collections.abc import Collection
from functools import partial

from webhook.cluster.prometheus import Prometheus
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.learn.catalogue import Catalogue
from webhook.controller.learn.endings import NoticeJob, ReadingJob, update_of
from webhook.controller.learn.pods import LearnedPods
from webhook.controller.learn.store import HistoryStore
from webhook.measuring.evidence import observe_days
from webhook.measuring.polling import PollingSource
from webhook.measuring.querying import PrometheusSource
from webhook.measuring.source import UsageSource


def learning_jobs(
    shared: Shared,
    prometheus: Prometheus | None,
    *,
    interval: float,
    unlabelled: bool,
    left_out: Collection[str],
) -> list[Job]:
    """`unlabelled` measures namespaces with no mode label too, except those in `left_out`."""
    pods = LearnedPods(shared, unlabelled=unlabelled, left_out=left_out)
    store = HistoryStore(shared, catalogue := Catalogue(shared.api))
    # The watch is in no job's `watches`, so that a missing CRD leaves the controller ready.
    catalogue.watch.start()
    failed = partial(metrics.note_failure, "measure")
    source: UsageSource = (
        PrometheusSource(prometheus, catalogue, interval, failed)
        if prometheus
        else PollingSource(shared.api, catalogue, interval, failed)
    )
    reading = ReadingJob(pods, source, store, interval)
    return [
        store,
        reading,
        NoticeJob(pods, reading, store, interval),
        MeasureJob(pods, source, store, interval),
    ]


class MeasureJob(Job):
    """Lets the source look at the running pods, every interval."""

    def __init__(
        self, pods: LearnedPods, source: UsageSource, store: HistoryStore, interval: float
    ) -> None:
        self._pods, self._source, self._store = pods, source, store
        self.interval = interval

    def step(self) -> None:
        running = [pod for pod in self._pods.present() if pod.phase == "running"]
        for use in self._source.measure(running, self._pods.now()):
            if use.days:
                update = update_of(use.days[0].pod, observe_days(use))
                update.read_until = int(use.read_until)
                self._store.add(update, urgent=False)

    def stand_by(self) -> None:
        """Samples are kept, since a gap in them is noticed when the run ends."""
