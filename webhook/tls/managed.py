"""A certificate that podfit issues itself, shared by its replicas through a Secret.

There is no leader. Every replica works out what the Secret and caBundle should hold, and writes
on condition of the version that it saw, so one write wins and the others adopt it.

A new CA goes into caBundle first. Each replica switches once it has seen it there for a while,
and until then keeps its old CA in the bundle.
"""

import base64
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from cryptography import x509

from webhook.cluster.api import Api, ApiError, Object
from webhook.cluster.watch import Watched
from webhook.runtime.logs import fields
from webhook.tls.issue import KeyPair
from webhook.tls.renewal import Chain, bundle_of, certificates_in, renewed
from webhook.tls.secret_path import SecretPath
from webhook.tls.serving import CertificateError
from webhook.tls.source import PROPAGATION_SECONDS, CertificateSource

log = logging.getLogger(__name__)

# Other CAs stay in caBundle for this long after a switch. A replica that has been unable to
# follow for half as long turns unready, so none is still in service when its CA is dropped.
OVERLAP_SECONDS = 24 * 3600

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_SECRET_KEYS = ("ca.crt", "ca.key", "tls.crt", "tls.key")
# Helm recognises its objects by these. Other keys change in an upgrade, and would then conflict.
_OWNER_LABELS = tuple(f"app.kubernetes.io/{key}" for key in ("name", "instance", "managed-by"))
_OWNER_ANNOTATIONS = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")


class ManagedCertificate(CertificateSource):
    """Issues and renews the certificate, and keeps the configuration's caBundle and path right."""

    def __init__(
        self,
        api: Api,
        namespace: str,
        secret: str,
        service: str,
        configuration: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__(None)
        self._api, self._clock = api, clock
        self._namespace, self._secret, self._configuration = namespace, secret, configuration
        self._host = f"{service}.{namespace}.svc"
        secrets = f"/api/v1/namespaces/{namespace}/secrets"
        self._secret_path = f"{secrets}/{secret}"
        self._secrets = _watch_of_one(api, secrets, secret)
        self._configurations = _watch_of_one(api, _CONFIGURATIONS, configuration)
        self._path = SecretPath(api, namespace, f"{_CONFIGURATIONS}/{configuration}", clock)
        self._authority_in_use: frozenset[x509.Certificate] = frozenset()
        self._trusted_since: dict[frozenset[x509.Certificate], float] = {}
        self._switched_at = self._followed_at = clock()

    def start(self) -> None:
        self._secrets.start()
        self._configurations.start()
        super().start()

    def unready(self) -> list[str]:
        if self.error and self._clock() - self._followed_at > OVERLAP_SECONDS / 2:
            return [f"certificate: {self.error}"]
        return super().unready()

    async def answers_at(self, path: str) -> bool:
        return await self._path.matches(path)

    def refresh(self) -> None:
        for watch in (self._secrets, self._configurations):
            if watch.failure:
                raise CertificateError(f"cannot watch {watch.resource}: {watch.failure}")
            if not watch.synced:
                return
        configuration = self._configurations.get(self._configuration)
        try:
            configuration = configuration and self._path.follow(configuration)
            secret = self._secrets.get(self._secret, self._namespace) or self._create(configuration)
            chain = self._agreed_chain(secret)
            authority = certificates_in(chain.authority.certificate)
            if configuration is None or self._publish(authority, secret, configuration):
                self._serve(chain.leaf)
                if authority != self._authority_in_use:
                    self._authority_in_use, self._switched_at = authority, self._clock()
            self._followed_at = self._clock()
        except ApiError as error:
            # After a conflict another replica has won, and the watch will bring what it wrote.
            if error.status != HTTPStatus.CONFLICT:
                raise CertificateError(str(error)) from None

    def _agreed_chain(self, secret: Object) -> Chain:
        data = secret.get("data") or {}
        parts = [base64.b64decode(data.get(key) or "") for key in _SECRET_KEYS]
        stored = Chain(KeyPair(*parts[:2]), KeyPair(*parts[2:]))
        chain = renewed(stored, self._host, datetime.now(UTC))
        if chain != stored:
            encoded = map(_encode, (*chain.authority, *chain.leaf))
            data = dict(zip(_SECRET_KEYS, encoded, strict=True))
            self._patch(self._secret_path, secret, data=data)
            log.info("certificate issued", extra=fields(new_ca=chain.authority != stored.authority))
        return chain

    def _create(self, configuration: Object | None) -> Object:
        """An empty Secret, which is harmless if another replica has just made and filled one."""
        if configuration is None:
            # podfit is being uninstalled, and must leave nothing behind.
            cause = f"neither the Secret {self._secret} nor the webhook configuration exists"
            raise CertificateError(cause)
        metadata: Object = {"name": self._secret}
        for kind, keys in (("labels", _OWNER_LABELS), ("annotations", _OWNER_ANNOTATIONS)):
            known = configuration["metadata"].get(kind) or {}
            metadata[kind] = {key: known[key] for key in keys if key in known}
        # Unlike a POST, this names the Secret in its path, so RBAC can allow just that name.
        empty = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        return self._send(self._secret_path, empty, "application/apply-patch+yaml")

    def _publish(
        self, authority: frozenset[x509.Certificate], secret: Object, configuration: Object
    ) -> bool:
        """Put caBundle right, and say whether it is safe to serve under this CA."""
        now = self._clock()
        bundles = {
            webhook["name"]: certificates_in(
                base64.b64decode(webhook["clientConfig"].get("caBundle") or "")
            )
            for webhook in configuration.get("webhooks") or ()
        }
        wanted = authority | self._authority_in_use
        if authority != self._authority_in_use or now - self._switched_at < OVERLAP_SECONDS:
            wanted = wanted.union(*bundles.values())
        if any(bundle - wanted for bundle in bundles.values()):
            # A CA that we do not know may be a new one. This conflicts if our Secret is behind.
            self._patch(self._secret_path, secret)
        if any(bundle != wanted for bundle in bundles.values()):
            self._trusted_since = {}
            client = {"caBundle": _encode(bundle_of(wanted))}
            webhooks = [{"name": name, "clientConfig": client} for name in bundles]
            path = f"{_CONFIGURATIONS}/{self._configuration}"
            self._patch(path, configuration, webhooks=webhooks)
            log.info("caBundle set", extra=fields(authorities=len(wanted)))
            return False
        self._trusted_since = {authority: self._trusted_since.get(authority, now)}
        # If the bundle holds no other CA, no working connection depends on a wait.
        settled = now - self._trusted_since[authority] >= PROPAGATION_SECONDS
        return settled or authority in (wanted, self._authority_in_use)

    def _patch(self, path: str, seen: Object, **changes: object) -> None:
        """Fails with a conflict if the object has changed since it was `seen`."""
        body = {"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"]}, **changes}
        self._send(path, body, "application/strategic-merge-patch+json")

    def _send(self, path: str, body: object, kind: str) -> Object:
        query = {"fieldManager": "podfit"}
        return self._api.request("PATCH", path, query, body, content_type=kind, timeout=5)


def _watch_of_one(api: Api, path: str, name: str) -> Watched[Object]:
    # RBAC counts a list or watch with this selector as one of that name.
    return Watched(api, path, lambda whole: whole, {"fieldSelector": f"metadata.name={name}"})


def _encode(content: bytes) -> str:
    return base64.b64encode(content).decode()
