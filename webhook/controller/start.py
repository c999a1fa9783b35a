"""Puts the controller together from the options of `podfit controller`, and runs it."""

from fractions import Fraction
from pathlib import Path

from policies.core.model.selectors import Selector, parse_selector
from policies.core.settings.matching import NAMESPACE_NAME_LABEL
from webhook.cluster.api import Api
from webhook.cluster.prometheus import Prometheus
from webhook.config.file import ConfigFile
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
from webhook.controller.resize.job import ResizeJob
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
    resize: bool,
    resize_dry_run: bool,
    namespace_selector: Selector,
    config: Path | None,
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
    left_out = ("kube-system", namespace)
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
            left_out=left_out,
        )
    if resize:
        others = parse_selector(f"{NAMESPACE_NAME_LABEL} notin ({','.join(left_out)})")
        resizing = ResizeJob(
            shared,
            ConfigFile(config, load_registry()),
            Selector((*others.requirements, *namespace_selector.requirements)),
            prometheus,
            interval=interval,
            dry_run=resize_dry_run,
        )
        jobs += (resizing, resizing.use)
    if account:
        jobs.append(AccountJob(shared, load_registry().policies, interval))
    if events:
        jobs += AnnounceJob(shared), LateAutoscalerJob(shared, interval)
    Controller(shared, jobs, prometheus).run(admin_socket)
