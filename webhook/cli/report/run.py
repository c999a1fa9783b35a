"""From the options of `podfit report` to its file."""

import json
import re
from pathlib import Path

import click

from webhook.accounting.arguments import Grouping, Prices
from webhook.cli.progress import progress_bar
from webhook.cli.surveying import SurveyOptions
from webhook.cli.terminal import complain, say, scope_of
from webhook.documents.spreadsheet import dump_csv
from webhook.report import tables, words
from webhook.report.collect import make_report
from webhook.report.model import Report
from webhook.report.page import as_html
from webhook.runtime.errors import UserError

# How the page, the CSV and the JSON begin.
_REPORT = re.compile(
    rb'<!DOCTYPE html>.*<title>podfit report|"team","namespace","kind","workload",'
    rb'|\{\s+"version": \d+,\s+"time": "[^"]+",\s+"by": ',
    re.DOTALL,
)


def run(
    file: str, output: str, *, surveying: SurveyOptions, by: Grouping, prices: Prices | None
) -> None:
    if file != "-":
        _require_replaceable(Path(file))
    with progress_bar() as bar:
        survey = surveying.start(bar)
        report = make_report(survey, by, prices, bar)
        bar("Writing", 0, None)
        cluster = survey.snapshot.cluster.api.context
        # An earlier report is overwritten only once the new one is whole.
        content = _content(report, output, cluster).encode(errors="backslashreplace")
    no_pods = f"no running pods in {scope_of(survey.snapshot.namespaces, survey.selector)}"
    if file == "-":
        click.echo(content, nl=False)
    elif not report.workloads and Path(file).is_file() and Path(file).stat().st_size:
        raise UserError(f"{file} is not replaced, as there are {no_pods}")
    else:
        Path(file).write_bytes(content)
        say(f"{words.headline(report)}." if report.workloads else f"There are {no_pods}.", "strong")
        if report.source:
            say(f"Source: {report.source}.")
        say(f"Wrote {file}", wrap=False)
    for warning in report.warnings:
        complain(f"warning: {warning}")


def _require_replaceable(path: Path) -> None:
    """FILE is an input of other commands, so a manifest is easily given here by mistake."""
    if path.is_file():
        with path.open("rb") as found:
            start = found.read(4096)
        if start and not _REPORT.match(start):
            raise UserError(
                f"{path} is not a report that podfit wrote, so it is not overwritten; remove it, "
                "or give another name"
            )


def _content(report: Report, output: str, cluster: str | None) -> str:
    if output == "csv":
        return dump_csv([tables.COLUMNS, *tables.as_rows(report)])
    if output == "json":
        return json.dumps(tables.as_json(report), indent=2) + "\n"
    return as_html(report, cluster)
