"""`podfit report`."""

from pathlib import Path
from typing import Any

import click

from webhook.cli import options, surveying

_FORMATS = ("html", "csv", "json")
_BY_SUFFIX = {".htm": "html"} | {f".{each}": each for each in _FORMATS}


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@surveying.options
@options.by
@options.prices
@click.option(
    "-o",
    "--output",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="Output format. By default, that of FILE's name, or else html.",
)
def report(file: str | None, output: str | None, **values: Any) -> None:
    """Write a page on what a cluster could give back.

    Only reads, and works before podfit is installed. It assumes right-size=true, unless --set or
    --profile says otherwise. The page is one file that needs no network, by default
    podfit-report.html. CSV and JSON have the figures of each container, and go to standard output
    unless FILE is given. Only an earlier report is overwritten.

    \b
    Examples:
      podfit report -A
      podfit report -A --by label:team --price cpu=0.03,memory=0.004,currency=USD
      podfit report sizes.csv -n shop --prometheus http://localhost:9090
    """
    if values["by"].by == "workload":
        raise click.UsageError("--by workload: the report lists each anyway; use --by label:KEY")
    if file and file != "-":
        if not (output := output or _BY_SUFFIX.get(Path(file).suffix.lower())):
            raise click.UsageError(f"{file} does not end in .html, .csv or .json; give -o FORMAT")
        if not Path(file).parent.is_dir():
            raise click.UsageError(f"cannot write {file}: there is no such directory")
    output = output or "html"

    from webhook.cli.report.run import run

    run(file or ("podfit-report.html" if output == "html" else "-"), output, **values)
