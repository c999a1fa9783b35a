"""Reading a cluster page by page, as a user who may not be allowed to see all of it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from urllib.parse import quote

from webhook.cluster.api import Api, ApiError, Object, server_version
from webhook.cluster.optional import OPTIONAL_KINDS
from webhook.runtime.progress import Progress

# By kind, the collections that sizes depend on.
PATHS = {
    "Namespace": "/api/v1/namespaces",
    "LimitRange": "/api/v1/limitranges",
    "ResourceQuota": "/api/v1/resourcequotas",
    **{each.kind: each.path for each in OPTIONAL_KINDS},
    "Node": "/api/v1/nodes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
}
# The same as kubectl's. Only one page is in memory at a time.
_PAGE_SIZE = 500


def read_all(
    api: Api, collection: str, selector: str | None = None, progress: Progress | None = None
) -> Iterator[Object]:
    """Every object with the selector's labels. Raises ApiError."""
    what, read = f"Reading {collection.rpartition('/')[2]}", 0
    for page in api.pages(collection, {"limit": _PAGE_SIZE, "labelSelector": selector or ""}):
        yield from page["items"] or ()
        read += len(page["items"] or ())
        if progress:
            remaining = page["metadata"].get("remainingItemCount")
            progress(what, read, None if remaining is None else read + remaining)


def within(namespace: str | None, collection: str) -> str:
    """The path of a collection in one namespace, or with None in all."""
    group, _, resource = collection.rpartition("/")
    return f"{group}/namespaces/{quote(namespace, safe='')}/{resource}" if namespace else collection


def _collection(api_version: str, kind: str, namespace: str | None) -> str:
    group = "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"
    return within(namespace, f"{group}/{quote(kind.lower(), safe='')}s")


class ClusterReader:
    """Notes what it has to do without. Any other failure raises ApiError."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.version = server_version(api)
        # The resources that the user may not read, as an ordered set.
        self.forbidden: dict[str, None] = {}
        # Why an optional kind that may well exist could not be listed, by kind.
        self.unknown: dict[str, str] = {}

    def surroundings(
        self, namespaces: Collection[str] | None, kinds: Collection[str] = PATHS
    ) -> Iterator[Object]:
        """The objects of these kinds, in these namespaces or, with None, in all."""
        for kind in kinds:
            if namespaces is None or kind in ("Node", "PriorityClass"):
                yield from self.items(kind, PATHS[kind])
            elif kind == "Namespace":
                yield from filter(None, (self.get("v1", kind, None, each) for each in namespaces))
            else:
                for namespace in namespaces:
                    yield from self.items(kind, within(namespace, PATHS[kind]))

    def items(self, kind: str, path: str) -> Iterator[Object]:
        with self._if_possible(kind, path):
            yield from (item | {"kind": kind} for item in read_all(self.api, path))

    def of_kind(self, api_version: str, kind: str, namespace: str) -> Iterator[Object]:
        """For kinds whose resource is their name with an s."""
        return self.items(kind, _collection(api_version, kind, namespace))

    def get(self, api_version: str, kind: str, namespace: str | None, name: str) -> Object | None:
        """For kinds whose resource is their name with an s."""
        if not name or "%" in name or "/" in name:
            # The API server calls such a name a bad request. It may be a placeholder.
            return None
        collection = _collection(api_version, kind, namespace)
        with self._if_possible(kind, collection):
            return self.api.get(f"{collection}/{quote(name, safe='')}")
        return None

    def warnings(self) -> Iterator[str]:
        if self.forbidden:
            yield f"you may not read {', '.join(self.forbidden)}, so the figures leave them out"
        for kind, cause in self.unknown.items():
            yield f"nothing that depends on a {kind} counts as saved, as listing failed: {cause}"

    @contextmanager
    def _if_possible(self, kind: str, collection: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if self.api.lacks(collection, error):
                return
            if any(kind == each.kind for each in OPTIONAL_KINDS):
                self.unknown[kind] = str(error)
            elif error.status == HTTPStatus.FORBIDDEN:
                self.forbidden[collection.rpartition("/")[2]] = None
            else:
                raise
