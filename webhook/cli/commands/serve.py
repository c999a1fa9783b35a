"""`podfit serve`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import FILE, PORT, option

if TYPE_CHECKING:
    from webhook.cluster.source import Source
    from webhook.tls.serving import ServingCertificate


@click.command()
@options.host
@option("--port", type=PORT, default=10250, help="Port for POST /mutate, over TLS.")
@options.admin_port
@option("--tls-cert", type=FILE, help="PEM certificate. Without one, podfit makes its own.")
@option("--tls-key", type=FILE, help="PEM private key of that certificate.")
@options.config
@options.kubeconfig
@option(
    "--objects",
    type=FILE,
    multiple=True,
    help="Take namespaces, LimitRanges, quotas and nodes from this file, and use no cluster.",
)
@options.log_level
def serve(
    *,
    host: str,
    port: int,
    admin_port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    config: Path | None,
    kubeconfig: str | None,
    objects: tuple[Path, ...],
    log_level: str,
) -> None:
    """Run the admission webhook.

    \b
    Examples:
      podfit serve --tls-cert tls.crt --tls-key tls.key --config podfit.yaml
      podfit serve --objects manifests/examples/namespace.yaml
    """
    from webhook.config_file import ConfigFile
    from webhook.discovery import load_registry
    from webhook.documents.load import DocumentError
    from webhook.listeners import ListenError, listen
    from webhook.logs import configure_logging
    from webhook.server.run import Webhook

    configure_logging(log_level)
    try:
        webhook = Webhook(
            config=ConfigFile(config, load_registry()),
            certificate=_certificate(tls_cert, tls_key, host),
            source=_source(objects, kubeconfig),
            admission_socket=listen(host, port),
            admin_socket=listen(host, admin_port),
        )
    except (DocumentError, ListenError) as error:
        raise click.UsageError(str(error)) from None
    webhook.run()


def _source(objects: tuple[Path, ...], kubeconfig: str | None) -> "Source":
    if objects and kubeconfig:
        raise click.UsageError("--objects stands in for a cluster, so leave out --kubeconfig")
    if objects:
        from webhook.cluster.static import load_static_source

        return load_static_source(objects)

    from webhook.cluster.api import Api, KubeconfigError
    from webhook.cluster.cache import ClusterCache

    try:
        return ClusterCache(Api(kubeconfig))
    except KubeconfigError as error:
        raise click.UsageError(f"--kubeconfig: {error} (--objects needs no cluster)") from None


def _certificate(tls_cert: Path | None, tls_key: Path | None, host: str) -> "ServingCertificate":
    from webhook.documents.load import read_file
    from webhook.tls.issue import KeyPair, self_signed
    from webhook.tls.serving import CertificateError, ServingCertificate

    if tls_cert is None and tls_key is None:
        hosts = dict.fromkeys(filter(None, ("localhost", "127.0.0.1", "::1", host)))
        return ServingCertificate(self_signed(list(hosts), timedelta(days=365)))
    if tls_cert is None or tls_key is None:
        raise click.UsageError("--tls-cert and --tls-key go together")
    try:
        return ServingCertificate(KeyPair(read_file(tls_cert), read_file(tls_key)))
    except CertificateError as error:
        raise click.UsageError(f"--tls-cert, --tls-key: {error}") from None
