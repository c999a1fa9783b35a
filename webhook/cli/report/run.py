"""From the options of `podfit report` to its file."""

import csv
import io
import json
import re
from pathlib import Path

import click

from policies.core.text import printable
from webhook.accounting.arguments import Grouping, Prices
from webhook.cli.progress import progress_bar
from webhook.cli.surveying import SurveyOptions
from webhook.cli.terminal import complain, say
from webhook.report import tables, words
from webhook.report.collect import make_report
from webhook.report.model import Report
from webhook.report.page import as_html

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(r"\s*[-=+@].*|[0-9][-+.,:/e0-9 ]*|true|false", re.IGNORECASE)


def run(
    file: str, output: str, *, surveying: SurveyOptions, by: Grouping, prices: Prices | None
) -> None:
    with progress_bar() as bar:
        report = make_report(surveying.start(bar), by, prices, bar)
        bar("Writing", 0, None)
        # An earlier report is overwritten only once the new one is whole.
        content = _content(report, output, surveying.context).encode(errors="backslashreplace")
    if file == "-":
        click.echo(content, nl=False)
    else:
        Path(file).write_bytes(content)
        say(f"{words.headline(report)}.", "strong")
        if report.source:
            say(f"Source: {report.source}.")
        say(f"Wrote {file}", wrap=False)
    for warning in report.warnings:
        complain(f"warning: {warning}")


def _content(report: Report, output: str, cluster: str | None) -> str:
    if output == "csv":
        return _as_csv(report)
    if output == "json":
        return json.dumps(tables.as_json(report), indent=2) + "\n"
    return as_html(report, cluster)


def _as_csv(report: Report) -> str:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in (tables.COLUMNS, *tables.as_rows(report)):
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
    return output.getvalue()


def _as_text(name: str) -> str:
    name = printable(name)
    return f"'{name}" if _NOT_TEXT.fullmatch(name) else name
