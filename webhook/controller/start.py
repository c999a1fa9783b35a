"""Puts the controller together from the options of `podfit controller`, and runs it."""

from fractions import Fraction

from policies.core.model.selectors import Selector
from webhook.cluster.api import Api
from webhook.cluster.prometheus import Prometheus
from webhook.config.plugins import load_registry
from webhook.controller.account.job import AccountJob
from webhook.controller.announce.autoscalers import LateAutoscalerJob
from webhook.controller.announce.job import AnnounceJob
from webhook.controller.boost.job import BoostJob
from webhook.controller.events import Events
from webhook.controller.job import Job, Shared
from webhook.controller.learn.jobs import learning_jobs
from webhook.controller.lease import Lease
from webhook.controller.pods import PodCache
from webhook.controller.run import Controller
from webhook.controller.spare.job import SpareJob
from webhook.controller.spare.offer import Thresholds
from webhook.runtime.listeners import listen
from webhook.runtime.logs import configure_logging


def run_controller(
    *,
    startup_boost: bool,
    spare_capacity: bool,
    account: bool,
    events: bool,
    learn: bool,
    learn_unlabelled: bool,
    prometheus: Prometheus | None,
    spare_dry_run: bool,
    node_selector: Selector,
    admit_threshold: Fraction,
    reclaim_threshold: Fraction,
    max_overallocation: Fraction,
    interval: float,
    lease: list[str],
    lease_duration: int,
    host: str,
    admin_port: int,
    kubeconfig: str | None,
    log_level: str,
) -> None:
    """Raises UserError."""
    configure_logging(log_level)
    api, admin_socket = Api(kubeconfig), listen(host, admin_port)
    namespace, name = lease
    claim = Lease(api, namespace, name, lease_duration)
    shared = Shared(api, claim, PodCache(api), Events(api, claim))
    jobs: list[Job] = []
    if startup_boost:
        jobs.append(BoostJob(shared))
    if spare_capacity:
        thresholds = Thresholds(admit_threshold, reclaim_threshold, max_overallocation)
        jobs.append(
            SpareJob(shared, thresholds, node_selector, interval=interval, dry_run=spare_dry_run)
        )
    if learn:
        jobs += learning_jobs(
            shared,
            prometheus,
            interval=interval,
            unlabelled=learn_unlabelled,
            left_out=("kube-system", namespace),
        )
    if account:
        jobs.append(AccountJob(shared, load_registry().policies, interval))
    if events:
        jobs += AnnounceJob(shared), LateAutoscalerJob(shared, interval)
    Controller(shared, jobs, prometheus).run(admin_socket)
