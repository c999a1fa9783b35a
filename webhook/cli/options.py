"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from webhook.accounting.arguments import Prices, read_grouping, read_namespace, read_prices
from webhook.runtime.errors import UserError

if TYPE_CHECKING:
    from policies.core.engine.review import Engine

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
PORT = click.IntRange(0, 65535)


def option(flag: str, **attributes: Any) -> Callable[[Command], Command]:
    """An option that can also be given as a `PODFIT_*` variable."""
    variable = "PODFIT_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, **attributes)


def completer(names: Callable[["Engine"], list[str]]) -> Callable[..., list[str]]:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        from webhook.config.file import load_engine

        try:
            engine = load_engine(context.params.get("config"))
        except UserError:
            return []
        return [name for name in names(engine) if name.startswith(typed)]

    return complete


def output(*formats: str) -> Callable[[Command], Command]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("-o", "--output", type=choice, default=formats[0], help="Output format.")


def _namespaces(_context: object, _option: object, given: tuple[str, ...]) -> tuple[str, ...]:
    """As with kubectl, an empty name stands for the context's namespace."""
    return tuple(filter(None, given))


def _selector(_context: object, _option: object, given: tuple[str, ...]) -> str | None:
    return ",".join(filter(None, given)) or None


def _prices(_context: object, _option: object, given: tuple[str, ...]) -> Prices | None:
    try:
        return read_prices(",".join(given)) if given else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


namespaces = click.option(
    "-n",
    "--namespace",
    "namespaces",
    type=read_namespace,
    multiple=True,
    callback=_namespaces,
    metavar="NAME",
    help="By default, the context's namespace. Repeatable.",
)
selector = click.option(
    "-l",
    "--selector",
    multiple=True,
    callback=_selector,
    metavar="SELECTOR",
    help="Only pods with these labels.",
)
by = click.option(
    "--by",
    type=read_grouping,
    default="namespace",
    metavar="namespace|workload|label:KEY",
    help="What to group by. A label is the pod's, or else its namespace's.",
)
prices = click.option(
    "--price",
    "prices",
    multiple=True,
    callback=_prices,
    metavar="cpu=N,memory=N",
    help="The price of a core-hour and of a GiB-hour. Add currency=USD to name the unit.",
)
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
profile = click.option(
    "--profile",
    metavar="NAME",
    help="Try this profile in every namespace.",
    shell_complete=completer(lambda engine: list(engine.config.profiles)),
)
settings = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="Try a setting, as if it were a namespace label. Repeatable.",
    shell_complete=completer(lambda engine: sorted(engine.registry.keys)),
)
