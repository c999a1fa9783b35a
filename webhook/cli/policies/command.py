"""`podfit policies`."""

from pathlib import Path

import click

from webhook.cli import options


@click.command()
@click.argument(
    "name",
    required=False,
    shell_complete=options.completer(lambda engine: list(engine.registry.policies)),
)
@options.config
def policies(*, name: str | None, config: Path | None) -> None:
    """List the policies, profiles and rules, or describe one policy.

    \b
    Examples:
      podfit policies
      podfit policies limit-ratio
      podfit policies --config config.yaml
    """
    from webhook.cli.policies.manual import print_manual

    print_manual(name, config)
