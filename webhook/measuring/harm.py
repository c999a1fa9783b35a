"""Harm: what happens to a container whose request right-size has lowered, and undoes that."""

from collections import deque
from collections.abc import Iterable, Iterator

from policies.core.stored.lives import Life
from policies.right_size.stored import Cause, Harm
from webhook.measuring.pods import ObservedPod

_RESTARTS, _WITHIN_SECONDS = 3, 3600


class HarmWatch:
    """A pod's status has only the time of its last restart, so earlier ones are remembered."""

    def __init__(self) -> None:
        # By pod id and container: the latest restarts that were seen, as their number and time.
        self._restarts: dict[tuple[str, str], deque[tuple[int, float]]] = {}

    def harm_in(self, pod: ObservedPod, now: float) -> Iterator[Harm]:
        for container, life in pod.containers:
            cause: Cause
            if container.lowered is None:
                continue
            since, until = container.lowered
            restarts_often = self._restarts_often(pod, container.name, life, since)
            if life.shortage and life.shortage.at >= life.restarted_at:
                cause = "eviction" if life.shortage.cause == "evicted" else "oom-kill"
                at = life.shortage.at
            elif restarts_often:
                cause, at = "restarts", life.restarted_at
            else:
                continue
            # The status also keeps what happened before a cut, or after the request came back.
            if not since <= (at := at or now) <= until:
                continue
            yield Harm(
                cause=cause,
                at=int(min(at, now)),
                pod=pod.name,
                container=container.name,
                service=pod.service,
            )

    def keep_only(self, pods: Iterable[str]) -> None:
        ids = set(pods)
        self._restarts = {key: seen for key, seen in self._restarts.items() if key[0] in ids}

    def _restarts_often(self, pod: ObservedPod, container: str, life: Life, since: float) -> bool:
        # Restarts with no time may be months old.
        if not life.restarts or not life.restarted_at:
            return False
        # The first restart came no earlier than the pod.
        first = deque([(1, float(pod.created))], maxlen=_RESTARTS + 1)
        seen = self._restarts.setdefault((pod.id, container), first)
        if seen[-1] != (life.restarts, life.restarted_at):
            seen.append((life.restarts, life.restarted_at))
        hour_before = life.restarted_at - _WITHIN_SECONDS
        recent = (number for number, at in seen if at >= since and at > hour_before)
        return any(life.restarts - number + 1 >= _RESTARTS for number in recent)
