"""Puts the webhook together from the options of `podfit serve`, and runs it."""

import re
from datetime import timedelta
from pathlib import Path

from webhook.cluster.api import Api, KubeconfigError
from webhook.cluster.cache import ClusterCache
from webhook.cluster.source import Source
from webhook.cluster.static import load_static_source
from webhook.config.file import ConfigFile
from webhook.config.plugins import load_registry
from webhook.runtime.errors import UserError
from webhook.runtime.listeners import listen
from webhook.runtime.logs import configure_logging
from webhook.server.run import Webhook
from webhook.tls.files import CertificateFiles
from webhook.tls.issue import self_signed
from webhook.tls.managed import ManagedCertificate
from webhook.tls.serving import CertificateError
from webhook.tls.source import CertificateSource

_NAME = r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"


def run_webhook(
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
    """Raises UserError."""
    if objects and (kubeconfig or tls_secret):
        needs_cluster = "--kubeconfig" if kubeconfig else "--tls-secret"
        raise UserError(f"--objects stands in for a cluster, so leave out {needs_cluster}")
    if tls_secret and (tls_cert or tls_key):
        raise UserError("give --tls-secret, or --tls-cert and --tls-key, but not both")
    managed = (tls_secret, service, webhook_configuration)
    if any(managed) and not all(managed):
        raise UserError("--tls-secret, --service and --webhook-configuration go together")

    configure_logging(log_level)
    config_file = ConfigFile(config, load_registry())
    if tls_secret and service and webhook_configuration:
        certificate = _managed_certificate(tls_secret, service, webhook_configuration, kubeconfig)
    else:
        certificate = _own_certificate(tls_cert, tls_key, host)
    source = _source(objects, kubeconfig, config_file)
    sockets = listen(host, port), listen(host, admin_port)
    Webhook(config_file, source, certificate, *sockets, shutdown_delay).run()


def _api(kubeconfig: str | None) -> Api:
    try:
        return Api(kubeconfig)
    except KubeconfigError as error:
        raise UserError(f"--kubeconfig: {error} (--objects needs no cluster)") from None


def _source(objects: tuple[Path, ...], kubeconfig: str | None, config: ConfigFile) -> Source:
    if objects:
        return load_static_source(objects)
    return ClusterCache(_api(kubeconfig), lambda: config.engine.config.default_mode)


def _managed_certificate(
    secret: str, service: str, configuration: str, kubeconfig: str | None
) -> CertificateSource:
    if not re.fullmatch(f"{_NAME}/{_NAME}", secret):
        raise UserError(f"--tls-secret: {secret!r} is not NAMESPACE/NAME")
    for flag, name in (("--service", service), ("--webhook-configuration", configuration)):
        if not re.fullmatch(_NAME, name):
            raise UserError(f"{flag}: {name!r} is not the name of a Kubernetes object")
    namespace, name = secret.split("/")
    return ManagedCertificate(_api(kubeconfig), namespace, name, service, configuration)


def _own_certificate(tls_cert: Path | None, tls_key: Path | None, host: str) -> CertificateSource:
    if tls_cert is None and tls_key is None:
        hosts = dict.fromkeys(filter(None, ("localhost", "127.0.0.1", "::1", host)))
        return CertificateSource(self_signed(list(hosts), timedelta(days=365)))
    if tls_cert is None or tls_key is None:
        raise UserError("--tls-cert and --tls-key go together")
    try:
        return CertificateFiles(tls_cert, tls_key)
    except CertificateError as error:
        raise UserError(f"--tls-cert, --tls-key: {error}") from None
