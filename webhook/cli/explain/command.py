"""`podfit explain`."""

from typing import Any

import click

from webhook.cli import options, prometheus


def _only_one(_context: object, _option: object, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise click.BadParameter("a workload is in one namespace, so give only one")
    return given[0] if given else None


@click.command()
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="FILE|DIR|-...",
    type=click.Path(allow_dash=True, readable=False),
)
@options.profile
@options.settings
@options.config
@click.option(
    "-n",
    "--namespace",
    multiple=True,
    callback=_only_one,
    metavar="NAME",
    help="Namespace of workloads that name none.",
)
@options.output("table", "yaml", "json")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything would change.")
@click.option("--changed", is_flag=True, help="Show only what would change.")
@click.option("--live", is_flag=True, help="Take labels, constraints and config from a cluster.")
@options.kubeconfig
@options.context
@prometheus.options
def explain(**values: Any) -> None:
    """Show what podfit would do to manifests, and why.

    Needs no cluster. Namespaces, LimitRanges, quotas, autoscalers and nodes in the input are
    taken into account, and every namespace is treated as enforced. With --prometheus, right-size
    goes by what the pods of each service have used.

    \b
    Examples:
      podfit explain deploy/ --profile burst
      podfit explain app.yaml --set limit-ratio.cpu=4 -o yaml
      helm template shop ./chart | podfit explain - --exit-code
      podfit explain deployment.yaml --live
      podfit explain deployment.yaml -n shop --prometheus http://localhost:9090
      kubectl get pod web-0 -o yaml | podfit explain -
    """
    from webhook.cli.explain.run import run

    run(**values)
