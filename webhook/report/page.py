"""The report as one HTML file, which needs no network."""

import base64
import hashlib
from collections import Counter
from datetime import UTC, datetime
from importlib.resources import files
from urllib.parse import quote

import jinja2

from policies.core.text import counted, printable
from webhook.accounting.arguments import HOURS_A_MONTH
from webhook.preview.packing import FREE_PERCENT
from webhook.report import causes, chart, words
from webhook.report.model import Report, SizedWorkload


def as_html(report: Report, cluster: str | None = None) -> str:
    script = (files(__package__) / "templates" / "page.js").read_text("utf-8")
    names = Counter((each.namespace, each.workload) for each in report.workloads)

    def anchor(each: SizedWorkload) -> str:
        # The pods of one workload can have the labels of two teams.
        team = f"/{each.team}" if names[each.namespace, each.workload] > 1 else ""
        return _anchor(f"workload/{each.namespace}/{each.workload}{team}")

    return (
        _environment()
        .get_template("page.html")
        .render(
            cluster=cluster,
            report=report,
            workloads=sorted(report.workloads, key=lambda each: -report.weight(each.sums.to_come)),
            anchor=anchor,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _anchor(name: str) -> str:
    return quote(name, errors="backslashreplace")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        anchor=_anchor,
        both=words.both,
        counted=counted,
        money=words.money,
        number=words.number,
        percent=words.percent,
        printable=printable,
        quantity=words.quantity,
        sentence=words.sentence,
        time=lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
    )
    environment.globals.update(
        causes=causes,
        chart=chart,
        words=words,
        free_percent=FREE_PERCENT,
        hours_a_month=HOURS_A_MONTH,
    )
    return environment
