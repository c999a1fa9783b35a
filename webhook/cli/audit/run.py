"""From the options of `podfit audit` to its output."""

import sys

import click

from webhook.accounting.arguments import Grouping, Prices
from webhook.accounting.report import label_warnings
from webhook.cli.audit.exports import as_csv, as_json
from webhook.cli.audit.table import print_audit
from webhook.cli.progress import progress_bar
from webhook.cli.surveying import SurveyOptions
from webhook.cli.terminal import complain, print_json, scope_of
from webhook.preview.audit import audit_of


def run(*, surveying: SurveyOptions, by: Grouping, prices: Prices | None, output: str) -> None:
    with progress_bar() as bar:
        survey = surveying.start(bar, "everywhere" if surveying.prometheus else "where-unset")
        found = audit_of(survey, by)
    unlabelled = label_warnings(by, (group.name for group in found.groups))
    for warning in unlabelled + (prices.warnings() if prices else []):
        found.warn(warning)
    if output == "json":
        print_json(as_json(found, prices))
    elif output == "csv":
        click.echo(as_csv(found, prices), nl=False)
        for warning in found.warnings:
            complain(f"warning: {warning}")
    else:
        print_audit(found, scope_of(survey.snapshot.namespaces, survey.selector), prices)
    sys.exit(int(found.total.missed > 0))
