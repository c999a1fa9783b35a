"""`podfit serve`."""

from typing import Any

import click

from webhook.cli import options
from webhook.cli.options import FILE, PORT, option


@click.command()
@options.host
@option("--port", type=PORT, default=10250, help="Port for POST /mutate, over TLS.")
@options.admin_port
@option("--tls-cert", type=FILE, help="PEM certificate. Without one, podfit makes its own.")
@option("--tls-key", type=FILE, help="PEM private key of that certificate.")
@option(
    "--tls-secret",
    metavar="NAMESPACE/NAME",
    help="Issue and renew the certificate, and share it with other replicas in this Secret.",
)
@option("--service", metavar="NAME", help="With --tls-secret: the Service that leads here.")
@option(
    "--webhook-configuration",
    metavar="NAME",
    help="With --tls-secret: the MutatingWebhookConfiguration whose caBundle and path to keep.",
)
@options.config
@options.kubeconfig
@option(
    "--objects",
    type=FILE,
    multiple=True,
    help="Take namespaces, LimitRanges, quotas and nodes from this file, and use no cluster.",
)
@option(
    "--shutdown-delay",
    type=click.IntRange(0, 300),
    default=0,
    metavar="SECONDS",
    help="Keep answering for this long after SIGTERM.",
)
@options.log_level
def serve(**values: Any) -> None:
    """Run the admission webhook.

    \b
    Examples:
      podfit serve --tls-cert tls.crt --tls-key tls.key --config podfit.yaml
      podfit serve --objects manifests/examples/namespace.yaml
    """
    from webhook.server.start import run_webhook

    run_webhook(**values)
