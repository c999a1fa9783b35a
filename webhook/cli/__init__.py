"""The `podfit` command.

Help and completion need only a subcommand's options. So the module that declares them imports
little, and imports the subcommand's work when that runs.
"""

import io
import sys
from importlib import import_module
from pathlib import Path

import click

from webhook.runtime.errors import UserError

COMPLETION_VARIABLE = "_PODFIT_COMPLETE"
# By command, the module that defines a function of the same name.
_MODULES = {
    "audit": "audit.command",
    "check": "check.command",
    "completion": "completion",
    "controller": "controller",
    "explain": "explain.command",
    "export": "export.command",
    "policies": "policies.command",
    "report": "report.command",
    "savings": "savings.command",
    "serve": "serve",
}


class _LazyGroup(click.Group):
    """Imports a subcommand when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a misspelt name, click suggests the nearest of those that have been added.
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            self.add_command(getattr(import_module(f"{__name__}.{_MODULES[name]}"), name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.UsageError(str(error)) from None


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="podfit", message="podfit %(version)s")
def podfit() -> None:
    """Size Kubernetes pods as they are created.

    \b
    Examples:
      podfit explain app.yaml --profile burst    what would change in a file
      podfit audit -A                            what a cluster would give back
      podfit savings -A                          what it has given back
      podfit check                               whether an installation works
    """


def main() -> None:
    # A name that the terminal's encoding lacks must not end the report.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name = "kubectl podfit" if Path(sys.argv[0]).stem == "kubectl-podfit" else "podfit"
    try:
        sys.exit(podfit.main(None, name, COMPLETION_VARIABLE, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        cause, status = error.format_message().replace("\n\t", " "), error.exit_code
    except (OSError, MemoryError) as error:
        # Such as a full disk. A traceback would exit with 1, which reads as a finding.
        cause, status = str(error) or "out of memory; split the input", 2
    from webhook.cli.terminal import complain

    complain(cause)
    sys.exit(status)
