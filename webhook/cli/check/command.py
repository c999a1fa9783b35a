"""`podfit check`."""

import sys

import click

from webhook.cli import options


@click.command()
@options.kubeconfig
@options.context
@click.option(
    "--webhook-configuration",
    metavar="NAME",
    help="podfit's MutatingWebhookConfiguration. By default it is found by its label.",
)
@click.option(
    "--probe-namespace",
    metavar="NAME",
    help="Where to dry-run a pod. By default, a namespace that has opted in.",
)
def check(
    *,
    kubeconfig: str | None,
    context: str | None,
    webhook_configuration: str | None,
    probe_namespace: str | None,
) -> None:
    """Check that podfit is installed properly, and changes pods.

    Writes nothing: its one pod is a dry run. Exits with 1 if a check fails.

    \b
    Examples:
      podfit check
      podfit check --context staging --probe-namespace shop
    """
    from webhook.check.checks import run_checks
    from webhook.cli.check.views import print_findings

    findings = run_checks(kubeconfig, context, webhook_configuration, probe_namespace)
    sys.exit(int(print_findings(findings) > 0))
