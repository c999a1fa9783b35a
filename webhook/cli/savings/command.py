"""`podfit savings`."""

from typing import Any

import click

from webhook.accounting.arguments import (
    read_since,
)
from webhook.cli import options
from webhook.cli import prometheus as prometheus_options


@click.command()
@options.kubeconfig
@options.context
@options.namespaces
@options.all_namespaces
@click.option("--since", type=read_since, default="30d", metavar="TIME", help="How far back.")
@options.by
@options.prices
@prometheus_options.options
@options.output("table", "json", "csv")
def savings(**values: Any) -> None:
    """Show what pods have reserved over time, as written and as podfit sized them.

    Reads the pods that are still in the cluster, finished ones included. With --prometheus it
    reads the counters of `podfit controller --account`, which outlive the pods.

    \b
    Examples:
      podfit savings -A
      podfit savings -n ci --by workload --since 7d
      podfit savings -A --by label:team --price cpu=0.03,memory=0.004 -o csv
      podfit savings -A --prometheus http://localhost:9090
    """
    from webhook.cli.savings.run import run

    run(**values)
