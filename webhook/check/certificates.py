"""Whether the API server has reason to trust the certificate that podfit serves."""

import base64
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from policies.core.model.pod import Json
from webhook.check.findings import Finding
from webhook.cluster.api import Api, ApiError
from webhook.config.installation import Service

_RENEW = (
    "With tls.mode=self-managed a running podfit puts this right, so read its log; with "
    "cert-manager, look at the Certificate; otherwise update the Secret and tls.caBundle."
)
# Short-lived certificates are always near their end, so the margin is a share of the lifetime.
_LAST_SHARE = 0.1
_LONGEST_MARGIN = timedelta(days=30)


def _decode(encoded: str | None) -> list[x509.Certificate]:
    with suppress(ValueError):
        return x509.load_pem_x509_certificates(base64.b64decode(encoded or ""))
    return []


def check_ca_bundle(client_config: Json) -> Finding:
    encoded = client_config.get("caBundle")
    if not encoded and "url" in client_config:
        return Finding("skip", "There is no caBundle, so the API server uses its own roots.")
    if not (authorities := _decode(encoded)):
        state = "holds no PEM certificate" if encoded else "is empty"
        return Finding("FAIL", f"caBundle {state}, so the API server cannot trust podfit.", _RENEW)
    return _validity("caBundle", max(authorities, key=lambda each: each.not_valid_after_utc))


def check_certificate(api: Api, service: Service, deployment: Json, client_config: Json) -> Finding:
    if (name := _secret_name(deployment)) is None:
        return Finding("skip", "The certificate is not in a Secret; the dry run tests it.")
    subject = f"The certificate in Secret {service.namespace}/{name}"
    try:
        data = (api.find(service.path("secrets", name)) or {}).get("data") or {}
    except ApiError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            return Finding("skip", f"{subject} may not be read; the dry run tests it.")
        raise
    if not (chain := _decode(data.get("tls.crt"))):
        return Finding("FAIL", f"{subject} is missing.", _RENEW)
    host = f"{service.name}.{service.namespace}.svc"
    if not {host, f"*.{service.namespace}.svc"} & _hosts(chain[0]):
        return Finding("FAIL", f"{subject} is not for {host}.", _RENEW)
    authorities = _decode(client_config.get("caBundle"))
    if not any(_vouches_for(authority, each) for each in chain for authority in authorities):
        return Finding("FAIL", f"{subject} is not signed by anything in caBundle.", _RENEW)
    return _validity(subject, chain[0])


def _secret_name(deployment: Json) -> str | None:
    spec = deployment["spec"]["template"]["spec"]
    for container in spec["containers"]:
        for argument in container.get("args") or ():
            if argument.startswith("--tls-secret="):
                return str(argument.rpartition("/")[2])
    volume: Json = next((each for each in spec.get("volumes") or () if each["name"] == "tls"), {})
    return (volume.get("secret") or {}).get("secretName")


def _hosts(certificate: x509.Certificate) -> set[str]:
    with suppress(x509.ExtensionNotFound):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return set(names.value.get_values_for_type(x509.DNSName))
    return set()


def _vouches_for(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    with suppress(ValueError, TypeError, InvalidSignature):
        certificate.verify_directly_issued_by(authority)
        return True
    return authority == certificate


def _validity(subject: str, certificate: x509.Certificate) -> Finding:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    now = datetime.now(UTC)
    if now < start:
        text = f"{subject} is not valid before {start:%Y-%m-%d %H:%M} UTC."
        return Finding("FAIL", text, "Compare the clocks of this machine and the cluster.")
    if now > end:
        return Finding("FAIL", f"{subject} expired on {end:%Y-%m-%d}.", _RENEW)
    if end - now < min((end - start) * _LAST_SHARE, _LONGEST_MARGIN):
        return Finding("warn", f"{subject} expires on {end:%Y-%m-%d %H:%M} UTC.", _RENEW)
    return Finding("ok", f"{subject} is valid until {end:%Y-%m-%d}.")
