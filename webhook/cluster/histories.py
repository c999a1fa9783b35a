"""Usage histories, as the answers to right-size's look-ups."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from policies.core.model.lookups import Key
from policies.right_size.learned import NO_HISTORY, Learned
from policies.right_size.stored import API_VERSION

ALL_HISTORIES = f"/apis/{API_VERSION}/usagehistories"
# The API server gives up on a request after a minute, so no second call comes later than this.
_SECOND_CALL_SECONDS = 60
# Several times what the controller can write in that time.
_MOST_EARLIER = 2000


def unknown_history(_key: Key[Any]) -> Sequence[Learned]:
    """An old copy will not do: it lacks the raise that follows a kill for lack of memory."""
    return (Learned("unknown", problem="UsageHistories could not be listed", warn=True),)


class HistoryIndex:
    """Also remembers what each history was a moment ago, for the second call about a pod.

    One thread writes.
    """

    def __init__(self) -> None:
        self._current: dict[str, dict[str, Learned]] = {}
        # By namespace, name and revision, each with the time at which it was replaced.
        self._earlier: dict[tuple[str, str, str], tuple[float, Learned]] = {}
        self._order: deque[tuple[str, str, str]] = deque()

    def update(self, namespace: str, name: str, old: Learned | None, new: Learned | None) -> None:
        replaced = old or NO_HISTORY
        key = namespace, name, replaced.revision
        if key not in self._earlier:
            self._order.append(key)
        self._earlier[key] = time.monotonic(), replaced
        if len(self._order) > _MOST_EARLIER:
            del self._earlier[self._order.popleft()]
        histories = self._current.setdefault(namespace, {})
        if new is not None:
            histories[name] = new
        elif histories.pop(name, None) and not histories:
            del self._current[namespace]

    def find(self, namespace: str, key: Key[Any]) -> Sequence[Learned]:
        earlier = self._earlier.get((namespace, key.name, key.uid))
        if earlier and time.monotonic() < earlier[0] + _SECOND_CALL_SECONDS:
            return (earlier[1].at(time.time()),)
        # In a manifest, an object with no namespace is in every namespace.
        for scope in (namespace, ""):
            if learned := self._current.get(scope, {}).get(key.name):
                return (learned.at(time.time()),)
        return ()
