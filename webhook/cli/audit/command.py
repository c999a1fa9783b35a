"""`podfit audit`."""

from typing import Any

import click

from webhook.cli import options, surveying


@click.command()
@surveying.options
@options.by
@options.prices
@options.output("table", "json", "csv")
def audit(**values: Any) -> None:
    """Show what podfit would give back in a cluster, or has.

    Only reads, and works before podfit is installed. AFTER is what the pods would request if
    their namespace were enforced and they were created again. Exits with 1 if podfit should have
    resized a pod and has not.

    right-size is tried in namespaces that have no settings yet, and with --prometheus in all. It
    goes by that Prometheus, or else by usage histories, or else by a Prometheus in the cluster.

    \b
    Examples:
      podfit audit -A
      podfit audit -n shop --profile overcommit
      podfit audit -A -l app=web --set limit-ratio.cpu=4 -o json
      podfit audit -A --prometheus http://localhost:9090
      podfit audit -A --by label:team --price cpu=0.03,memory=0.004 -o csv
    """
    from webhook.cli.audit.run import run

    run(**values)
