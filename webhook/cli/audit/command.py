"""`podfit audit`."""

from typing import Any

import click

from webhook.cli import options, surveying


@click.command()
@surveying.options
@options.output("table", "json")
def audit(**values: Any) -> None:
    """Show what podfit would give back in a cluster, or has.

    Only reads, and works before podfit is installed. AFTER is what the pods would request if
    their namespace were enforced and they were created again. Exits with 1 if podfit should have
    resized a pod and has not.

    With --prometheus, right-size goes by the past use that Prometheus has recorded.

    \b
    Examples:
      podfit audit -A
      podfit audit -n shop --profile overcommit
      podfit audit -A -l app=web --set limit-ratio.cpu=4 -o json
      podfit audit -A --prometheus http://localhost:9090 --set right-size=true
    """
    from webhook.cli.audit.run import run

    run(**values)
