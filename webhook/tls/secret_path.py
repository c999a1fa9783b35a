"""How podfit knows that a review comes from the API server, which shows no credentials.

podfit answers only at the paths that its webhook configuration names, and writes a random one
where that names none. A manifest that leaves the path out can thus be applied again and again,
and one that names `/mutate` gets what it asks for.
"""

import asyncio
import secrets
from collections.abc import Callable

from webhook.cluster.api import Api, Object
from webhook.tls.source import OPEN_PATH, PROPAGATION_SECONDS

# Names a Deployment whose old replicas answer only at OPEN_PATH, which stays until they have gone.
_AFTER_ROLLOUT = "podfit.io/secret-path-after-rollout"
_MANAGER = "podfit-path"
# The API server may learn of a path that another replica wrote before this replica does.
_CATCH_UP_SECONDS = 0.5


class SecretPath:
    def __init__(self, api: Api, namespace: str, location: str, clock: Callable[[], float]) -> None:
        self._api, self._namespace, self._location, self._clock = api, namespace, location, clock
        self._valid_until: dict[bytes, float] = {}

    async def matches(self, path: str) -> bool:
        def known() -> bool:
            return any(secrets.compare_digest(path.encode(), each) for each in self._valid_until)

        if not known():
            await asyncio.sleep(_CATCH_UP_SECONDS)
        return known()

    def follow(self, configuration: Object) -> Object:
        """Take up the configuration's paths, fill in missing ones, and return it as it then is."""
        paths = {
            webhook["name"]: webhook["clientConfig"].get("service", {"path": OPEN_PATH}).get("path")
            for webhook in configuration.get("webhooks") or ()
        }
        # A path that was replaced stays valid until every API server has heard of the new one.
        now = self._clock()
        self._valid_until = {path: end for path, end in self._valid_until.items() if end > now} | {
            path.rstrip("/").encode(): now + PROPAGATION_SECONDS for path in paths.values() if path
        }
        metadata = configuration["metadata"]
        deployment = (metadata.get("annotations") or {}).get(_AFTER_ROLLOUT)
        due = deployment and OPEN_PATH in paths.values() and self._rolled_out(deployment)
        if names := [name for name, path in paths.items() if due or not path]:
            client = {"service": {"path": f"{OPEN_PATH}/{secrets.token_hex(16)}"}}
            webhooks = [{"name": name, "clientConfig": client} for name in names]
            return self.follow(self._patch(metadata, {}, webhooks=webhooks))
        # If podfit stayed the path's owner, Helm 4 would refuse a rollback that sets the path.
        owners = metadata.get("managedFields") or []
        if (others := [each for each in owners if each.get("manager") != _MANAGER]) != owners:
            return self._patch(metadata, {"managedFields": others or [{}]})
        return configuration

    def _rolled_out(self, deployment: str) -> bool:
        path = f"/apis/apps/v1/namespaces/{self._namespace}/deployments/{deployment}"
        found = self._api.request("GET", path, timeout=5)
        status = found["status"]
        current = status.get("observedGeneration") == found["metadata"]["generation"]
        return bool(current and status.get("replicas") == status.get("updatedReplicas"))

    def _patch(self, seen: Object, metadata: Object, **changes: object) -> Object:
        body = {"metadata": metadata | {"resourceVersion": seen["resourceVersion"]}, **changes}
        query, kind = {"fieldManager": _MANAGER}, "application/strategic-merge-patch+json"
        return self._api.request("PATCH", self._location, query, body, content_type=kind, timeout=5)
