"""Reading what surrounds pods from a cluster, as a user who may not be allowed to see all of it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError, Object
from webhook.cluster.cache import server_version
from webhook.cluster.optional import OPTIONAL_KINDS

_CLUSTER_WIDE = {
    "Node": "/api/v1/nodes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
}
_NAMESPACED = {
    "LimitRange": "/api/v1/limitranges",
    "ResourceQuota": "/api/v1/resourcequotas",
    **{each.kind: each.path for each in OPTIONAL_KINDS},
}


def within(namespace: str | None, collection: str) -> str:
    """The path of a collection in one namespace, or with None in all."""
    group, _, resource = collection.rpartition("/")
    return f"{group}/namespaces/{quote(namespace, safe='')}/{resource}" if namespace else collection


class ClusterReader:
    """What is forbidden or not installed reads as empty. Other failures raise ApiError."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.version = server_version(api)
        # The resources that the user may not read, as an ordered set.
        self.forbidden: dict[str, None] = {}

    def surroundings(self, namespaces: Collection[str] | None) -> Iterator[Object]:
        """The objects that sizes depend on, in these namespaces or, with None, in all."""
        if namespaces is None:
            yield from self.items("Namespace", "/api/v1/namespaces")
        for namespace in namespaces or ():
            if found := self.get("v1", "Namespace", None, namespace):
                yield found
        for scope in [None] if namespaces is None else namespaces:
            for kind, path in _NAMESPACED.items():
                yield from self.items(kind, within(scope, path))
        for kind, path in _CLUSTER_WIDE.items():
            yield from self.items(kind, path)

    def items(self, kind: str, path: str) -> Iterator[Object]:
        with self._if_allowed(path):
            for page in self.api.pages(path):
                yield from (item | {"kind": kind} for item in page["items"] or ())

    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> Object | None:
        """For kinds whose resource is their name with an s."""
        if not name or "%" in name or "/" in name:
            # The API server calls such a name a bad request. It may be a placeholder.
            return None
        resource = f"{kind.lower()}s"
        group = "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"
        collection = within(namespace, f"{group}/{quote(resource, safe='')}")
        with self._if_allowed(collection):
            return self.api.get(f"{collection}/{quote(name, safe='')}")
        return None

    def warnings(self) -> Iterator[str]:
        if self.forbidden:
            yield f"you may not read {', '.join(self.forbidden)}, so the figures leave them out"

    @contextmanager
    def _if_allowed(self, collection: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                if self._is_served(collection):
                    self.forbidden[collection.rpartition("/")[2]] = None
            elif error.status != HTTPStatus.NOT_FOUND:
                raise

    def _is_served(self, collection: str) -> bool:
        """The API server also forbids a custom resource that is not installed."""
        if collection.startswith("/apis/"):
            try:
                self.api.get("/".join(collection.split("/")[:4]))
            except ApiError as error:
                return error.status != HTTPStatus.NOT_FOUND
        return True
