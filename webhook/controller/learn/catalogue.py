"""Which usage histories there are, and which of them a full namespace can best do without."""

import re
from collections import defaultdict
from typing import NamedTuple

from policies.core.model.times import DAY, read_time
from policies.right_size import stored
from policies.right_size.naming import history_name
from webhook.cluster.api import Api, Object
from webhook.cluster.histories import ALL_HISTORIES
from webhook.cluster.watch import Watched
from webhook.measuring.pods import WorkloadKey

MAX_PER_NAMESPACE = 1000
# A history with this many runs or days can size pods, and is not dropped while it is in use.
_USEFUL, _IN_USE_DAYS = 3, 7
# One that was dropped and came back is spared for this long after each use. Otherwise workloads
# that take turns would each push out the next, and none would ever be learned.
_SPARED_DAYS = 2
_NAMES_REMEMBERED = 20_000
_ID_OF_A_RUN = re.compile(r"^\d+ ([0-9a-f]{12}) ", re.MULTILINE)


class Entry(NamedTuple):
    """All that the controller keeps of a history between two writes."""

    updated: float
    read_until: float = 0
    # The most whole runs or days of any container, or `_USEFUL` if it holds a roll-back.
    evidence: int = 0
    # The ids of its runs in one string, since a set would take ten times the memory.
    runs: str = ""


def read_entry(manifest: Object, now: float) -> Entry:
    """A history whose own time is unreadable or in the future ages from its creation."""
    created, latest = (
        read_time(manifest["metadata"]["creationTimestamp"]),
        now + stored.CLOCK_SLACK_SECONDS,
    )
    try:
        spec = stored.read_spec(manifest)
    except stored.NewerFormatError:
        # It belongs to a later release, which alone can tell whether it is still in use.
        return Entry(now, evidence=_USEFUL)
    except stored.HistoryError:
        return Entry(created)
    return Entry(
        spec.updated if spec.updated <= latest else created,
        spec.read_until if spec.read_until <= latest else 0,
        _USEFUL if spec.harm else max((each.measured for each in spec.series), default=0),
        " ".join({run for each in spec.series for run in _ID_OF_A_RUN.findall(each.measurements)}),
    )


def is_expired(entry: Entry, now: float) -> bool:
    return entry.updated < now - stored.EXPIRY_DAYS * DAY


class Catalogue:
    """Any thread may ask it. Times are by the API server's clock."""

    def __init__(self, api: Api) -> None:
        self._now = api.now
        self.watch = Watched(api, ALL_HISTORIES, lambda manifest: read_entry(manifest, api.now()))
        # By namespace, the names that exist, which the watch shows only a moment later.
        self.names: dict[str, set[str]] = defaultdict(set)
        # By namespace and name: when somebody deleted a history, and when the controller did.
        self._forgotten: dict[tuple[str, str], float] = {}
        self._dropped: dict[tuple[str, str], float] = {}

    def entry(self, key: WorkloadKey) -> Entry:
        return self.watch.get(history_name(key[1]), key[0]) or Entry(0)

    def read_until(self, key: WorkloadKey) -> float:
        return self.entry(key).read_until

    def forgotten_at(self, key: WorkloadKey) -> float:
        return self._forgotten.get((key[0], history_name(key[1])), 0) if self._forgotten else 0

    def has_room(self, key: WorkloadKey) -> bool:
        if not self.watch.synced:
            return False
        namespace, name = key[0], history_name(key[1])
        return not self.lacks_room(namespace, name) or self.least_useful(namespace) is not None

    def lacks_room(self, namespace: str, name: str) -> bool:
        names = self.names.get(namespace, ())
        return len(names) >= MAX_PER_NAMESPACE and name not in names

    def least_useful(self, namespace: str) -> str | None:
        """A name that was dropped and came back is a real workload, however little it has yet."""
        now, names, candidates = self._now(), self.names[namespace], []
        for name, entry in self.watch.by_name(namespace).items():
            came_back = (namespace, name) in self._dropped
            days = _IN_USE_DAYS if entry.evidence >= _USEFUL else _SPARED_DAYS if came_back else 0
            if name in names and not (days and entry.updated >= now - days * DAY):
                candidates.append((entry.evidence > 1 or came_back, entry.updated, name))
        return min(candidates, default=(0, 0, None))[2]

    def note_dropping(self, namespace: str, name: str) -> None:
        _remember(self._dropped, (namespace, name), self._now())
        self.names[namespace].discard(name)

    def note_deletion(self, namespace: str, name: str) -> bool:
        """Returns whether somebody else deleted it, to have the workload's past forgotten."""
        if name not in self.names[namespace]:
            return False
        self.names[namespace].discard(name)
        _remember(self._forgotten, (namespace, name), self._now())
        return True


def _remember(times: dict[tuple[str, str], float], key: tuple[str, str], now: float) -> None:
    times.pop(key, None)
    times[key] = now
    if len(times) > _NAMES_REMEMBERED:
        del times[next(iter(times))]
