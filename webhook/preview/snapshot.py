"""A cluster as `audit` reads it: the surroundings once, then the pods page by page."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from click import UsageError

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.lookups import Key
from policies.core.model.nodes import Nodes
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json, Pod
from policies.core.systems.tekton import TASK_RUN
from policies.right_size import stored
from policies.right_size.learned import NO_HISTORY, history_key
from webhook.cluster.api import Object, Query
from webhook.cluster.static import StaticSource
from webhook.preview.cluster import ClusterReader, within
from webhook.preview.histories import Histories
from webhook.runtime.progress import Progress

# The same as kubectl's. Only one page of pods is in memory at a time.
_PAGE_SIZE = 500


class Snapshot:
    """What surrounds the pods of one namespace or of all, as it was when it was read."""

    def __init__(self, cluster: ClusterReader, namespace: str | None) -> None:
        """`namespace` is None for all of them. Raises ApiError."""
        self.cluster = cluster
        self._namespace = namespace
        self._objects = StaticSource()
        self._task_runs_of = lru_cache(1)(self._list_task_runs)
        # The namespaces whose pods the webhook leaves as written, since it cannot read an object.
        self.unreadable: set[str] = set()
        self.warnings: list[str] = []
        # When each usage history was created, by namespace and name.
        self._histories_since: dict[tuple[str, str], str] = {}
        for item in cluster.surroundings([namespace] if namespace else None):
            self._add(item)
        if namespace and not self._objects.labels and "namespaces" not in cluster.forbidden:
            raise UsageError(f'namespace "{namespace}" not found')

    def _add(self, item: Json) -> None:
        if item["kind"] == stored.KIND:
            metadata = item["metadata"]
            key = metadata["namespace"], metadata["name"]
            self._histories_since[key] = metadata["creationTimestamp"]
        try:
            self._objects.add(item)
        except UnreadableError as error:
            namespace, effect = item["metadata"].get("namespace"), "it is ignored"
            if item["kind"] in ("LimitRange", "ResourceQuota"):
                self.unreadable.add(namespace)
                effect = "the namespace's pods are left as written"
            where = f"in {namespace}, " if namespace else ""
            self.warnings.append(f"{where}podfit cannot read {error}, so {effect}")

    def surroundings(self, namespace: str) -> Surroundings:
        known = self._objects.around(namespace)
        providers = {**known.providers, TASK_RUN: self._task_run}
        return replace(known, kubernetes_version=self.cluster.version, providers=providers)

    def nodes_with_spare_capacity(self) -> Nodes | None:
        """The nodes as they would be with the controller, if none offers spare capacity yet."""
        return self._objects.nodes_with_spare_capacity()

    def newer_history(self, pod: Pod) -> Histories:
        """Hides the pod's usage history if that did not exist yet when the pod was created."""
        key = pod.metadata["namespace"], history_key(pod).name
        # The API server writes every time in UTC and to the second, so they sort as text.
        is_newer = self._histories_since.get(key, "") >= pod.metadata["creationTimestamp"]
        return {key: NO_HISTORY} if is_newer else {}

    def pods(self, selector: str | None, progress: Progress) -> Iterator[Object]:
        # With a field selector for the phase, the API server would not say how many remain.
        query: Query = {"limit": _PAGE_SIZE, "labelSelector": selector or ""}
        read = 0
        for page in self.cluster.api.pages(within(self._namespace, "/api/v1/pods"), query):
            yield from page["items"] or ()
            read += len(page["items"] or ())
            remaining = page["metadata"].get("remainingItemCount")
            progress(read, None if remaining is None else read + remaining)

    def _task_run(self, namespace: str, key: Key[Json]) -> Json | None:
        return self._task_runs_of(namespace).get(key.uid)

    def _list_task_runs(self, namespace: str) -> dict[str, Json]:
        """Pods come namespace by namespace, so one list spares a call for each."""
        path = within(namespace, "/apis/tekton.dev/v1/taskruns")
        return {
            item["metadata"]["uid"]: {
                "spec": {k: v for k, v in (item.get("spec") or {}).items() if k != "taskSpec"}
            }
            for item in self.cluster.items(TASK_RUN, path)
        }
