"""`podfit serve`."""

import re
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import FILE, PORT, option

if TYPE_CHECKING:
    from webhook.cluster.api import Api
    from webhook.cluster.source import Source
    from webhook.config.file import ConfigFile
    from webhook.tls.source import CertificateSource

_NAME = r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"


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
def serve(
    *,
    host: str,
    port: int,
    admin_port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_secret: str | None,
    service: str | None,
    webhook_configuration: str | None,
    config: Path | None,
    kubeconfig: str | None,
    objects: tuple[Path, ...],
    shutdown_delay: int,
    log_level: str,
) -> None:
    """Run the admission webhook.

    \b
    Examples:
      podfit serve --tls-cert tls.crt --tls-key tls.key --config podfit.yaml
      podfit serve --objects manifests/examples/namespace.yaml
    """
    from webhook.config.file import ConfigFile
    from webhook.config.plugins import load_registry
    from webhook.documents.load import DocumentError
    from webhook.runtime.listeners import ListenError, listen
    from webhook.runtime.logs import configure_logging
    from webhook.server.run import Webhook
    from webhook.tls.serving import CertificateError

    if objects and (kubeconfig or tls_secret):
        needs_cluster = "--kubeconfig" if kubeconfig else "--tls-secret"
        raise click.UsageError(f"--objects stands in for a cluster, so leave out {needs_cluster}")
    if tls_secret and (tls_cert or tls_key):
        raise click.UsageError("give --tls-secret, or --tls-cert and --tls-key, but not both")
    managed = (tls_secret, service, webhook_configuration)
    if any(managed) and not all(managed):
        raise click.UsageError("--tls-secret, --service and --webhook-configuration go together")

    configure_logging(log_level)
    try:
        config_file = ConfigFile(config, load_registry())
        webhook = Webhook(
            config=config_file,
            certificate=(
                _managed_certificate(tls_secret, service, webhook_configuration, kubeconfig)
                if tls_secret and service and webhook_configuration
                else _own_certificate(tls_cert, tls_key, host)
            ),
            source=_source(objects, kubeconfig, config_file),
            admission_socket=listen(host, port),
            admin_socket=listen(host, admin_port),
            shutdown_delay=shutdown_delay,
        )
    except (CertificateError, DocumentError, ListenError) as error:
        raise click.UsageError(str(error)) from None
    webhook.run()


def _api(kubeconfig: str | None) -> "Api":
    from webhook.cluster.api import Api, KubeconfigError

    try:
        return Api(kubeconfig)
    except KubeconfigError as error:
        raise click.UsageError(f"--kubeconfig: {error} (--objects needs no cluster)") from None


def _source(objects: tuple[Path, ...], kubeconfig: str | None, config: "ConfigFile") -> "Source":
    if objects:
        from webhook.cluster.static import load_static_source

        return load_static_source(objects)

    from webhook.cluster.cache import ClusterCache

    return ClusterCache(_api(kubeconfig), lambda: config.engine.config.default_mode)


def _managed_certificate(
    secret: str, service: str, configuration: str, kubeconfig: str | None
) -> "CertificateSource":
    from webhook.tls.managed import ManagedCertificate

    if not re.fullmatch(f"{_NAME}/{_NAME}", secret):
        raise click.UsageError(f"--tls-secret: {secret!r} is not NAMESPACE/NAME")
    for flag, name in (("--service", service), ("--webhook-configuration", configuration)):
        if not re.fullmatch(_NAME, name):
            raise click.UsageError(f"{flag}: {name!r} is not the name of a Kubernetes object")
    namespace, name = secret.split("/")
    return ManagedCertificate(_api(kubeconfig), namespace, name, service, configuration)


def _own_certificate(tls_cert: Path | None, tls_key: Path | None, host: str) -> "CertificateSource":
    from webhook.tls.files import CertificateFiles
    from webhook.tls.issue import self_signed
    from webhook.tls.serving import CertificateError
    from webhook.tls.source import CertificateSource

    if tls_cert is None and tls_key is None:
        hosts = dict.fromkeys(filter(None, ("localhost", "127.0.0.1", "::1", host)))
        return CertificateSource(self_signed(list(hosts), timedelta(days=365)))
    if tls_cert is None or tls_key is None:
        raise click.UsageError("--tls-cert and --tls-key go together")
    try:
        return CertificateFiles(tls_cert, tls_key)
    except CertificateError as error:
        raise click.UsageError(f"--tls-cert, --tls-key: {error}") from None
