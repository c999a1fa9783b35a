"""Updates to histories that are waiting to be written."""

import math
import threading
from dataclasses import dataclass, field

from policies.core.stored.owner import Owner
from policies.right_size.estimator import RUNS_KEPT
from policies.right_size.history import Observation
from policies.right_size.stored import MAX_HARMS, Harm

# Enough for a full window of runs of ten containers. Beyond it, the oldest are dropped.
_MOST_OBSERVATIONS = 2000
_MOST_PER_NAMESPACE = 2000


@dataclass(slots=True)
class Update:
    """What is to be added to one history. With no workload, it is only checked for expiry."""

    namespace: str
    name: str
    workload: str = ""
    observations: list[Observation] = field(default_factory=list)
    # Each with the owner of the pod that came to it.
    harm: dict[Harm, Owner] = field(default_factory=dict)
    # See `History`.
    read_until: int = 0
    # By id, whether each run among them that right-size had sized was given too little memory.
    under_sized: dict[str, bool] = field(default_factory=dict)
    # See `ObservedPod`.
    former_workload: str | None = None
    # The monotonic time at which writing it first failed.
    failing_since: float = math.inf

    def join(self, earlier: "Update") -> None:
        self.observations = (earlier.observations + self.observations)[-_MOST_OBSERVATIONS:]
        self.harm = dict(list((earlier.harm | self.harm).items())[-MAX_HARMS:])
        self.read_until = max(self.read_until, earlier.read_until)
        self.under_sized = dict(list((earlier.under_sized | self.under_sized).items())[-RUNS_KEPT:])


class Backlog:
    """Namespaces take turns, so that a busy one delays no other. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By namespace, in the order of their turns, and then by the history's name.
        self._waiting: dict[str, dict[str, Update]] = {}

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._waiting.values()))

    def put(self, update: Update) -> bool:
        """Joins any update that is waiting for the same history. False if there is no room."""
        with self._lock:
            updates = self._waiting.setdefault(update.namespace, {})
            if (waiting := updates.get(update.name)) is None:
                if len(updates) >= _MOST_PER_NAMESPACE:
                    return False
            elif update.workload:
                update.join(waiting)
            else:
                return True
            updates[update.name] = update
            return True

    def discard(self, namespace: str, name: str) -> None:
        with self._lock:
            updates = self._waiting.get(namespace, {})
            if updates.pop(name, None) and not updates:
                del self._waiting[namespace]

    def take(self) -> Update | None:
        with self._lock:
            if not self._waiting:
                return None
            updates = self._waiting.pop(namespace := next(iter(self._waiting)))
            update = updates.pop(next(iter(updates)))
            if updates:
                self._waiting[namespace] = updates
            return update
