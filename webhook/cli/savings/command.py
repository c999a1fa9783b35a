"""`podfit savings`."""

import time
from typing import TYPE_CHECKING

import click

from webhook.accounting.arguments import (
    Grouping,
    Prices,
    read_grouping,
    read_namespace,
    read_prices,
    read_since,
)
from webhook.cli import connection, options, previews
from webhook.cli import prometheus as prometheus_options

if TYPE_CHECKING:
    from webhook.accounting.report import Report
    from webhook.cluster.prometheus import Prometheus


@click.command()
@options.kubeconfig
@connection.context
@click.option(
    "-n",
    "--namespace",
    type=read_namespace,
    metavar="NAME",
    help="By default, the context's namespace.",
)
@click.option("-A", "--all-namespaces", is_flag=True, help="Look at every namespace.")
@click.option("--since", type=read_since, default="30d", metavar="TIME", help="How far back.")
@click.option(
    "--by",
    type=read_grouping,
    default="namespace",
    metavar="namespace|workload|label:KEY",
    help="What makes a row. A label is the pod's, or else its namespace's.",
)
@click.option(
    "--price",
    "prices",
    multiple=True,
    callback=lambda _context, _option, given: _prices(given),
    metavar="cpu=N,memory=N",
    help="The price of a core-hour and of a GiB-hour.",
)
@prometheus_options.options
@previews.output("table", "json", "csv")
def savings(
    *,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    since: int,
    by: Grouping,
    prices: Prices | None,
    prometheus: "Prometheus | None",
    output: str,
) -> None:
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
    from webhook.accounting.cluster import Cluster
    from webhook.accounting.from_pods import fill_from_pods
    from webhook.accounting.from_prometheus import fill_from_prometheus
    from webhook.accounting.report import Report, commonest_size
    from webhook.cli.terminal import progress

    if prometheus and by.by == "workload":
        raise click.UsageError(
            "--by workload does not go with --prometheus, whose counters are kept per namespace"
        )
    now = time.time()
    report = Report("prometheus" if prometheus else "pods", by, now - since, now, prices=prices)
    scope = None if all_namespaces else namespace
    labels = {}
    try:
        with connection.connected(kubeconfig, context) as api:
            cluster = Cluster(api, None if all_namespaces else namespace or api.namespace)
            scope = cluster.namespace
            if prometheus:
                report.node = commonest_size(cluster.node_sizes())
                labels = cluster.namespace_labels() if by.label else {}
            else:
                with progress("Reading pods") as advance:
                    fill_from_pods(report, cluster, advance)
            report.warnings += cluster.warnings
    except click.UsageError as error:
        # Prometheus has all but the nodes, unless labels or the context's namespace are needed.
        if not prometheus or by.label or not (all_namespaces or scope):
            raise
        report.warnings.append(f"the saving is not given in nodes: {error.message}")
    if prometheus:
        fill_from_prometheus(report, prometheus, scope, labels)
    _print(report, output, scope)


def _prices(given: tuple[str, ...]) -> Prices | None:
    try:
        return read_prices(",".join(given)) if given else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _print(report: "Report", output: str, namespace: str | None) -> None:
    from webhook.cli.savings.exports import as_csv, as_json
    from webhook.cli.savings.table import print_report, warnings
    from webhook.cli.terminal import complain, print_json

    if output == "json":
        print_json(as_json(report))
    elif output == "csv":
        click.echo(as_csv(report), nl=False)
        for warning in warnings(report, report.total()):
            complain(f"warning: {warning}")
    else:
        print_report(report, f"the namespace {namespace}" if namespace else "any namespace")
