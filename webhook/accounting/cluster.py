"""What the report needs of a cluster besides pods. A tenant may not see all of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from urllib.parse import quote

from policies.core.model.autoscalers import HPA, Autoscaler, read_autoscaler
from policies.core.model.capacity import Capacity
from policies.core.model.nodes import read_node
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.workload import Workload
from webhook.cluster.api import Api, ApiError, Object

# As kubectl. One page is all that is ever in memory.
_PAGE = {"limit": 500}


class Cluster:
    """Every method raises ApiError. What may not be read is left out, and noted in `warnings`."""

    def __init__(self, api: Api, namespace: str | None) -> None:
        """`namespace` is None for all of them."""
        self.namespace = namespace
        self.warnings: list[str] = []
        self._api = api
        self._scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""

    def pod_pages(self) -> Iterator[tuple[list[Object], int | None]]:
        """Each page with the number of pods still to come, where the API server says."""
        for page in self._api.pages(f"/api/v1{self._scope}/pods", _PAGE):
            yield page["items"] or [], page["metadata"].get("remainingItemCount")

    def node_sizes(self) -> list[Capacity]:
        items = self._optional("/api/v1/nodes", "so the saving is not given in nodes")
        rooms = (read_node(item).allocatable for item in items)
        return [Capacity(room.get(CPU, 0), room.get(MEMORY, 0)) for room in rooms]

    def namespace_labels(self) -> dict[str, Mapping[str, str]]:
        """Also fails for a namespace that does not exist."""
        path = f"/api/v1{self._scope or '/namespaces'}"
        items = self._optional(path, "so their labels are left out", "namespaces")
        return {each["metadata"]["name"]: each["metadata"].get("labels", {}) for each in items}

    def autoscalers(self) -> dict[tuple[str, Workload], list[Autoscaler]]:
        """By the namespace and workload that they scale. KEDA's are HPAs too."""
        found = defaultdict(list)
        path = f"/apis/autoscaling/v2{self._scope}/horizontalpodautoscalers"
        for item in self._optional(path, "so the saving of an autoscaled workload may be wrong"):
            if autoscaler := read_autoscaler(item, HPA):
                found[item["metadata"]["namespace"], autoscaler.workload].append(autoscaler)
        return found

    def _optional(self, path: str, consequence: str, resource: str = "") -> Iterator[Object]:
        """The items of a collection, or the one object at the path."""
        try:
            for page in self._api.pages(path, _PAGE):
                yield from page.get("items", [page]) or ()
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            resource = resource or path.rpartition("/")[2]
            self.warnings.append(f"you may not read {resource}, {consequence}")
