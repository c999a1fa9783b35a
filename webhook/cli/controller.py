"""`podfit controller`."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_args

import click
from click.core import ParameterSource

from policies.core.model.selectors import parse_selector
from policies.core.model.times import read_duration
from policies.core.plugin.setting_types import Number, Share, format_number
from policies.core.text import quoted
from webhook.cli import options, prometheus
from webhook.cli.options import Command, option

# The flags that each turn on one job.
_JOBS = ("--startup-boost", "--spare-capacity", "--learn", "--account", "--events")
_LEASE = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?/[a-z0-9](?:[-.a-z0-9]*[a-z0-9])?")


def _parsed(
    flag: str, parse: Callable[[str], object], metavar: str, default: str, text: str
) -> Callable[[Command], Command]:
    """An option whose value is read by `parse`, which raises ValueError to refuse it."""
    return option(
        flag, type=lambda value: parse(value.strip()), metavar=metavar, default=default, help=text
    )


def _interval(text: str) -> float:
    if not 0.1 <= (seconds := read_duration(text)) <= 3600:
        raise ValueError(f"{quoted(text)} is not between 100ms and 1h")
    return seconds


def _lease_duration(text: str) -> int:
    if not 1 <= (seconds := read_duration(text)) <= 3600 or seconds % 1:
        raise ValueError(f"{quoted(text)} is not whole seconds between 1s and 1h")
    return int(seconds)


def _lease(text: str) -> list[str]:
    if not _LEASE.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not NAMESPACE/NAME")
    return text.split("/")


_share, _number = (get_args(kind)[1].parse for kind in (Share, Number))
_DEFAULT_LEASE = "kube-system/podfit-controller"


@click.command()
@option("--startup-boost", is_flag=True, help="Resize boosted pods back once they have started.")
@option("--spare-capacity", is_flag=True, help="Offer idle capacity on nodes, and reclaim it.")
@option("--account", is_flag=True, help="Export what pods reserve, for `podfit savings`.")
@option("--events", is_flag=True, help="Put an Event on each workload that podfit sizes.")
@option("--learn", is_flag=True, help="Keep the usage histories that right-size reads.")
@option("--learn-unlabelled", is_flag=True, help="Also learn in namespaces with no mode label.")
@option("--resize", is_flag=True, help="Keep running pods the size that right-size gives.")
@option("--resize-dry-run", is_flag=True, help="Only log and count what --resize would do.")
@_parsed("--namespace-selector", parse_selector, "SELECTOR", "", "Resize only in these namespaces.")
@options.config
@prometheus.options
@option("--spare-dry-run", is_flag=True, help="Only log what --spare-capacity would do.")
@_parsed("--node-selector", parse_selector, "SELECTOR", "", "Offer capacity only on these nodes.")
@_parsed("--admit-threshold", _share, "SHARE", "0.75", "Offer while a node's use is below this.")
@_parsed("--reclaim-threshold", _share, "SHARE", "0.9", "Evict while a node's use is above this.")
@_parsed("--max-overallocation", _number, "NUMBER", "1.0", "Offer at most this times allocatable.")
@_parsed("--interval", _interval, "DURATION", "15s", "Time between measurements.")
@_parsed("--lease", _lease, "NAMESPACE/NAME", _DEFAULT_LEASE, "The Lease that elects the leader.")
@_parsed("--lease-duration", _lease_duration, "DURATION", "15s", "Time to replace a silent leader.")
@options.host
@options.admin_port
@options.kubeconfig
@options.log_level
def controller(**values: Any) -> None:
    """Run the jobs that follow pods after admission. Each has a flag that turns it on.

    \b
    Examples:
      podfit controller --startup-boost
      podfit controller --spare-capacity --spare-dry-run --node-selector pool=batch
      podfit controller --learn --prometheus http://prometheus.monitoring:9090
      podfit controller --learn --resize --config config.yaml
    """
    flags = SimpleNamespace(**values)
    if flags.spare_dry_run and not flags.spare_capacity:
        raise click.UsageError("--spare-dry-run goes with --spare-capacity")
    if (flags.prometheus or flags.learn_unlabelled) and not flags.learn:
        raise click.UsageError("--prometheus and --learn-unlabelled go with --learn")
    if flags.resize and not flags.learn:
        raise click.UsageError("--resize needs --learn, which keeps the usage histories")
    source_of = click.get_current_context().get_parameter_source
    # A variable such as PODFIT_CONFIG may be meant for `podfit serve`.
    for name in ("resize_dry_run", "config", "namespace_selector"):
        if source_of(name) is ParameterSource.COMMANDLINE and not flags.resize:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --resize")
    if not any(values[flag[2:].replace("-", "_")] for flag in _JOBS):
        raise click.UsageError(f"no job is turned on: give one or more of {', '.join(_JOBS)}")
    if flags.admit_threshold > flags.reclaim_threshold:
        admit, reclaim = map(format_number, (flags.admit_threshold, flags.reclaim_threshold))
        raise click.UsageError(
            f"--admit-threshold {admit} is above --reclaim-threshold {reclaim}, "
            "so pods would be placed only to be evicted"
        )
    from webhook.controller.start import run_controller

    run_controller(**values)
