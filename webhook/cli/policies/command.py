"""`podfit policies`."""

from pathlib import Path

import click

from webhook.cli import options, previews


@click.command()
@click.argument(
    "name",
    required=False,
    shell_complete=previews.completer(lambda engine: list(engine.registry.policies)),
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
    from policies.core.text import advice, quoted
    from webhook.cli.policies.manual import print_overview, print_policy

    engine = previews.load_engine(config)
    known, broken = engine.registry.policies, engine.registry.broken
    if name is None:
        print_overview(engine)
    elif (name := name.lower()) in known:
        print_policy(engine, known[name])
    elif name in broken:
        raise click.UsageError(f"the plugin {name} failed to load: {broken[name]}")
    elif name in engine.config.profiles:
        raise click.UsageError(f"{name} is a profile; `podfit policies` lists its settings")
    else:
        raise click.UsageError(f"{quoted(name)} is not a policy; {advice(name, known)}")
