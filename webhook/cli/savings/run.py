"""From the options of `podfit savings` to its output."""

import time

import click

from webhook.accounting.arguments import Grouping, Prices
from webhook.accounting.from_cluster import fill_from_cluster
from webhook.accounting.from_prometheus import fill_from_prometheus
from webhook.accounting.report import Savings
from webhook.cli.progress import progress_bar
from webhook.cli.savings.exports import as_csv, as_json
from webhook.cli.savings.table import print_report, warnings
from webhook.cli.terminal import complain, print_json, scope_of
from webhook.cluster.api import Api
from webhook.cluster.prometheus import Prometheus
from webhook.runtime.errors import UserError


def run(
    *,
    kubeconfig: str | None,
    context: str | None,
    namespaces: tuple[str, ...],
    all_namespaces: bool,
    since: int,
    by: Grouping,
    prices: Prices | None,
    prometheus: Prometheus | None,
    output: str,
) -> None:
    if prometheus and by.by == "workload":
        raise UserError(
            "--by workload does not go with --prometheus, whose counters are kept per namespace"
        )
    now = time.time()
    report = Savings("prometheus" if prometheus else "pods", by, now - since, now, prices=prices)
    scope, labels = None if all_namespaces else namespaces, {}
    try:
        api = Api(kubeconfig, context)
        scope = None if all_namespaces else namespaces or (api.namespace,)
        with progress_bar() as bar:
            labels = fill_from_cluster(report, api, scope, bar)
    except UserError as error:
        # Prometheus has all but the nodes, unless labels or the context's namespace are needed.
        if not prometheus or by.label or not (all_namespaces or scope):
            raise
        report.warnings.append(f"the saving is not given in nodes: {error}")
    if prometheus:
        fill_from_prometheus(report, prometheus, scope, labels)
    if output == "json":
        print_json(as_json(report))
    elif output == "csv":
        click.echo(as_csv(report), nl=False)
        for warning in warnings(report, report.total()):
            complain(f"warning: {warning}")
    else:
        print_report(report, scope_of(scope))
