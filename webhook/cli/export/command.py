"""`podfit export`."""

from pathlib import Path
from typing import Any

import click

from webhook.cli import options, surveying


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@surveying.options
@options.by
@click.option("--exit-code", is_flag=True, help="Exit with 1 if any request would change.")
def export(**values: Any) -> None:
    """Write measured requests as kustomize patches, for Git.

    Only reads the cluster, and works before podfit is installed. Each namespace, or each value of
    --by, gets a Component in DIRECTORY, with a summary for the pull request. What an earlier
    export wrote there is added to.

    \b
    Examples:
      podfit export sizes -n shop
      podfit export sizes -A --by label:team --prometheus http://localhost:9090
      podfit export sizes -n shop --set right-size.max-cut=50 --exit-code
    """
    from webhook.cli.export.run import run

    run(**values)
