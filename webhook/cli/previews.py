"""Options of the commands that try settings out, and the engine that they amount to."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli.options import Command
from webhook.runtime.errors import UserError

if TYPE_CHECKING:
    from policies.core.engine.review import Engine


def load_engine(config: Path | None) -> "Engine":
    from webhook.config.file import ConfigFile
    from webhook.config.plugins import load_registry

    return ConfigFile(config, load_registry()).engine


def completer(names: Callable[["Engine"], list[str]]) -> Callable[..., list[str]]:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            engine = load_engine(context.params.get("config"))
        except UserError:
            return []
        return [name for name in names(engine) if name.startswith(typed)]

    return complete


def output(*formats: str) -> Callable[[Command], Command]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("-o", "--output", type=choice, default=formats[0], help="Output format.")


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
