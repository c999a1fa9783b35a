"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)


def option(flag: str, **attributes: Any) -> Callable[[Command], Command]:
    """An option that can also be given as a `PODFIT_*` variable."""
    variable = "PODFIT_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, **attributes)


config = option("--config", type=FILE, help="File with profiles and rules.")
kubeconfig = option("--kubeconfig", metavar="FILE", help="The cluster to use.")
context = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
all_namespaces = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Look at every namespace."
)
host = option("--host", default="", show_default="every address", help="Address to listen on.")
admin_port = option("--admin-port", type=PORT, default=8080, help="Port for probes and metrics.")
log_level = option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    help="The least important lines to log.",
)
