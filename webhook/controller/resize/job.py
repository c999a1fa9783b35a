"""The resize job, which is two loops: reading present use, and resizing."""

from policies.core.model.selectors import Selector
from webhook.cluster.api import ApiError
from webhook.cluster.prometheus import Prometheus
from webhook.config.file import ConfigFile
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.pod_writer import PodWriter
from webhook.controller.resize.passes import Passes
from webhook.controller.resize.use import UseJob
from webhook.controller.resize.world import WatchedWorld
from webhook.controller.resize.writes import Resizer
from webhook.running.pacing import Times
from webhook.running.pods import read_running_pod

# Harm is to be acted on within 15 s.
_LONGEST_INTERVAL_SECONDS = 5


class ResizeJob(Job):
    """Its `use` is a job too, and must run beside it."""

    def __init__(
        self,
        shared: Shared,
        config: ConfigFile,
        namespaces: Selector,
        prometheus: Prometheus | None,
        *,
        interval: float,
        dry_run: bool,
    ) -> None:
        self.interval, times = min(interval, _LONGEST_INTERVAL_SECONDS), Times.at_interval(interval)
        self.use: UseJob = UseJob(shared.api, prometheus, lambda: self._passes.followed, interval)
        self._world = WatchedWorld(shared.api, config, namespaces, self.use.of)
        resizer = Resizer(PodWriter(shared.lease), shared.events, times)
        self._passes: Passes = Passes(self._world, resizer, times, dry_run=dry_run)
        self._pods = shared.pods.view(read_running_pod)
        self.watches = self._world.required
        # These are in no job's `watches`, so that a missing CRD leaves the controller ready.
        for watch in self._world.optional.values():
            watch.start()

    def stand_by(self) -> None:
        for direction in metrics.DIRECTIONS:
            metrics.RESIZES_DUE.labels(direction).set(0)

    def step(self) -> None:
        self._world.refresh()
        try:
            self._passes.run(self._pods())
        except ApiError as error:
            metrics.note_failure("resize", "cannot resize pods", error)
