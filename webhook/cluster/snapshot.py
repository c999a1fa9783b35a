"""A cluster as a command reads it: the surroundings once, then the pods page by page."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.lookups import Key
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.systems.tekton import TASK_RUN
from policies.right_size import stored
from webhook.cluster.api import Api, ApiError
from webhook.cluster.reader import PATHS, ClusterReader, read_all, within
from webhook.cluster.static import StaticSource
from webhook.runtime.errors import UserError
from webhook.runtime.progress import Progress


class Snapshot:
    """What surrounds the pods of some namespaces or of all, as it was when it was read."""

    def __init__(
        self, api: Api, namespaces: Collection[str] | None, kinds: Collection[str] = PATHS
    ) -> None:
        """`namespaces` is None for all of them. Raises UserError."""
        self.cluster, self.objects = ClusterReader(api), StaticSource()
        self.namespaces = sorted(set(namespaces)) if namespaces else None
        # Pods come namespace by namespace, so it is enough to keep these for one.
        self.surroundings = lru_cache(1)(self._surroundings)
        self._task_runs_of = lru_cache(1)(self._list_task_runs)
        # The namespaces whose pods the webhook leaves as written, since it cannot read an object.
        self.unreadable: set[str] = set()
        # When each usage history was created, by namespace and name.
        self.histories_since: dict[tuple[str, str], str] = {}
        self._warnings: dict[str, None] = {}
        for item in self.cluster.surroundings(self.namespaces, kinds):
            self._add(item)
        self.objects.unknown.update(self.cluster.unknown)
        has_looked = "Namespace" in kinds and "namespaces" not in self.cluster.forbidden
        for namespace in self.namespaces or ():
            if has_looked and namespace not in self.objects.labels:
                raise UserError(f'namespace "{namespace}" not found')

    def _add(self, item: Json) -> None:
        metadata, namespace = item["metadata"], item["metadata"].get("namespace")
        if item["kind"] == stored.KIND:
            self.histories_since[namespace, metadata["name"]] = metadata["creationTimestamp"]
        try:
            self.objects.add(item)
        except UnreadableError as error:
            effect = "it is ignored"
            if item["kind"] in ("LimitRange", "ResourceQuota"):
                self.unreadable.add(namespace)
                effect = "the namespace's pods are left as written"
            where = f"in {namespace}, " if namespace else ""
            self._warnings[f"{where}podfit cannot read {error}, so {effect}"] = None

    def visit_pods(
        self, visit: Callable[[Json], None], selector: str | None, progress: Progress
    ) -> None:
        """A pod for which `visit` raises UnreadableError is named in the warnings."""
        for manifest in self._pods(selector, progress):
            try:
                visit(manifest)
            except UnreadableError as error:
                name = "{namespace}/{name}".format_map(manifest["metadata"])
                self._warnings[f"Pod {name} is left out: {error}"] = None

    def _pods(self, selector: str | None, progress: Progress) -> Iterator[Json]:
        # With a field selector for the phase, the API server would not say how many remain.
        paths = [within(each, "/api/v1/pods") for each in self.namespaces or [""]]
        try:
            for path in paths:
                yield from read_all(self.cluster.api, path, selector, progress)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN and not self.namespaces:
                raise UserError(f"{error}; name the namespaces that you may read with -n") from None
            if error.status == HTTPStatus.BAD_REQUEST and selector:
                raise UserError(f"--selector is not a label selector: {error}") from None
            raise

    def warnings(self) -> list[str]:
        return [*self._warnings, *self.cluster.warnings()]

    def _surroundings(self, namespace: str) -> Surroundings:
        known = self.objects.around(namespace)
        providers = {**known.providers, TASK_RUN: self._task_run}
        return replace(known, kubernetes_version=self.cluster.version, providers=providers)

    def _task_run(self, namespace: str, key: Key[Json]) -> Json | None:
        return self._task_runs_of(namespace).get(key.uid)

    def _list_task_runs(self, namespace: str) -> dict[str, Json]:
        path = within(namespace, "/apis/tekton.dev/v1/taskruns")
        return {
            item["metadata"]["uid"]: {
                "spec": {k: v for k, v in (item.get("spec") or {}).items() if k != "taskSpec"}
            }
            for item in self.cluster.items(TASK_RUN, path)
        }
