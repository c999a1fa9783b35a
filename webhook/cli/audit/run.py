"""From the options of `podfit audit` to its output."""

import sys

from webhook.accounting.arguments import Grouping
from webhook.cli.audit.views import as_json, print_audit
from webhook.cli.progress import progress_bar
from webhook.cli.surveying import SurveyOptions
from webhook.cli.terminal import print_json, scope_of
from webhook.preview.audit import audit_of


def run(*, surveying: SurveyOptions, output: str) -> None:
    with progress_bar() as bar:
        survey = surveying.start(bar, "everywhere" if surveying.prometheus else "where-unset")
        found = audit_of(survey, Grouping("namespace"))
    if output == "json":
        print_json(as_json(found))
    else:
        scope, selector = scope_of(survey.snapshot.namespaces), survey.selector
        print_audit(found, f"{scope} that match {selector}" if selector else scope)
    sys.exit(int(found.total.missed > 0))
