"""The options with which a command reaches Prometheus."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from policies.core.text import quoted
from webhook.cli.options import FILE, option

# Quotes around the value, as in PromQL, are not part of it.
_LABEL = re.compile(r"""([\w./-]+)\s*=\s*(["']?)((?!~)[^"'=]*)\2""")


class _Line(click.types.StringParamType):
    # A value may hold spaces, so the environment variable has one on each line.
    envvar_list_splitter = "\n"


_OPTIONS = (
    option("--prometheus", metavar="URL", help="Read from this Prometheus, Thanos or Mimir."),
    option("--prometheus-token-file", type=FILE, help="File with its bearer token."),
    option("--prometheus-ca", type=FILE, help="File with the CA of its certificate."),
    option(
        "--prometheus-header",
        type=_Line(),
        multiple=True,
        metavar="'NAME: VALUE'",
        help="A header to send it, such as X-Scope-OrgID. May be repeated.",
    ),
    option(
        "--prometheus-label",
        type=_Line(),
        multiple=True,
        metavar="NAME=VALUE",
        help="Read only series with this label, to pick one cluster. May be repeated.",
    ),
)


def options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `prometheus`, which is a client or None."""

    @functools.wraps(command)
    def with_client(
        *,
        prometheus: str | None,
        prometheus_token_file: Path | None,
        prometheus_ca: Path | None,
        prometheus_header: tuple[str, ...],
        prometheus_label: tuple[str, ...],
        **others: Any,
    ) -> None:
        if prometheus is None:
            if prometheus_token_file or prometheus_ca or prometheus_header or prometheus_label:
                raise click.UsageError("the --prometheus-* options need --prometheus URL")
            return command(prometheus=None, **others)

        from webhook.cluster.prometheus import Prometheus

        parts = (each.partition(":") for each in prometheus_header if each.strip())
        headers = {name.strip(): value.strip() for name, _, value in parts}
        labels = _labels(prometheus_label)
        client = Prometheus(prometheus, prometheus_token_file, prometheus_ca, headers, labels)
        return command(prometheus=client, **others)

    for add_option in reversed(_OPTIONS):
        with_client = add_option(with_client)
    return with_client


def _labels(given: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in filter(None, map(str.strip, given)):
        if not text.isprintable() or not (match := _LABEL.fullmatch(text)):
            raise click.UsageError(
                f"--prometheus-label {quoted(text)} is not one NAME=VALUE, such as cluster=prod"
            )
        name, _, value = match.groups()
        if labels.setdefault(name, value) != value:
            raise click.UsageError(f"--prometheus-label gives {name} two values")
    return labels
