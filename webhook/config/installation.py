"""Finding podfit in a cluster, starting from its webhook configuration."""

from typing import NamedTuple
from urllib.parse import quote

from policies.core.model.pod import Json
from policies.core.settings.config import Config
from policies.core.settings.registry import Registry
from webhook.cluster.api import Api, Object
from webhook.config.file import parse_config
from webhook.documents.load import DocumentError

LABEL = "app.kubernetes.io/name=podfit"
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_CONFIG_KEY = "config.yaml"


class Service(NamedTuple):
    """The Deployment and the ConfigMap have this name and namespace too."""

    namespace: str
    name: str
    port: int

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def path(self, resource: str, name: str | None = None) -> str:
        return f"/api/v1/namespaces/{self.namespace}/{resource}/{name or self.name}"


class Installation(NamedTuple):
    name: str
    # The entry that covers new pods. None if there is none.
    webhook: Json | None

    @property
    def service(self) -> Service | None:
        """None if the API server calls a URL instead."""
        reference = self.webhook and self.webhook["clientConfig"].get("service")
        return Service(*(reference[key] for key in Service._fields)) if reference else None


def find_installations(api: Api, name: str | None = None) -> list[Installation]:
    """Raises ApiError."""
    if name:
        found = [api.find(f"{_CONFIGURATIONS}/{quote(name, safe='')}")]
    else:
        found = api.get(_CONFIGURATIONS, {"labelSelector": LABEL})["items"] or []
    return [
        Installation(
            each["metadata"]["name"], next(filter(_covers_pods, each.get("webhooks") or ()), None)
        )
        for each in filter(None, found)
    ]


def _covers_pods(webhook: Object) -> bool:
    return any(
        {"CREATE", "*"} & {*rule["operations"]} and {"pods", "*", "*/*"} & {*rule["resources"]}
        for rule in webhook.get("rules") or ()
    )


def installed_config(api: Api, service: Service, registry: Registry) -> Config:
    """Raises ApiError or DocumentError."""
    source = f"ConfigMap {service}"
    data = api.get(service.path("configmaps")).get("data") or {}
    if _CONFIG_KEY not in data:
        raise DocumentError(f"{source}: it has no key {_CONFIG_KEY}")
    return parse_config(data[_CONFIG_KEY].encode(), source, registry)
