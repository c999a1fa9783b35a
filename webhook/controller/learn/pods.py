"""The pods that learning looks at: those of the namespaces that have opted in."""

from collections import deque
from collections.abc import Collection

from policies.core.settings.registry import MODE
from policies.core.settings.selection import PREFIX
from policies.core.stored.pod import StoredPod
from webhook.cluster.api import Object
from webhook.cluster.watch import Watched
from webhook.controller.job import Shared
from webhook.measuring.pods import ObservedPod, read_observed_pod

# Deleted pods that wait to be looked at. A standby never looks at them, so there is a bound.
MOST_DELETED = 5000


class LearnedPods:
    def __init__(self, shared: Shared, *, unlabelled: bool, left_out: Collection[str]) -> None:
        """`unlabelled` takes namespaces with no mode label too, except those in `left_out`."""

        def opted_in(namespace: Object) -> bool:
            default = unlabelled and namespace["metadata"]["name"] not in left_out
            mode = (namespace["metadata"].get("labels") or {}).get(PREFIX + MODE)
            return default if mode is None else mode.lower() in ("audit", "enforce")

        self.now = shared.api.now
        path = "/api/v1/namespaces"
        self.namespaces = Watched(shared.api, path, opted_in, name="learning-namespaces")
        self.deleted: deque[ObservedPod] = deque(maxlen=MOST_DELETED)
        # By id, the last version of each pod in which a container has ended.
        self._earlier: dict[str, ObservedPod] = {}
        self._all = shared.pods.view(self._read, on_remove=self._note_deletion)

    def present(self) -> list[ObservedPod]:
        opted_in = self.namespaces.by_name()
        return [pod for pod in self._all() if opted_in.get(pod.namespace)]

    def _read(self, stored: StoredPod) -> ObservedPod:
        pod = read_observed_pod(stored)
        if earlier := self._earlier.get(pod.id):
            pod = pod.after(earlier)
        if any(life.end for life in pod.lives):
            self._earlier[pod.id] = pod
        return pod

    def _note_deletion(self, pod: ObservedPod) -> None:
        self._earlier.pop(pod.id, None)
        if self.namespaces.get(pod.namespace) and pod.phase != "waiting":
            self.deleted.append(pod.gone_at(self.now()))
