"""What the policy needs of a UsageHistory: the sizes, without the measurements behind them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from policies import DAY, Key, Pod, workload_of
from policies.right_size.estimator import DAYS_KEPT, Need
from policies.right_size.naming import history_name
from policies.right_size.series import Subject, carries_over
from policies.right_size.stored import (
    CLOCK_SLACK_SECONDS,
    EXPIRY_DAYS,
    KIND,
    Harm,
    HistoryError,
    Json,
    read_spec,
)

# How long a service stays at its written requests after harm.
ROLLED_BACK_DAYS = 7


class Learned(NamedTuple):
    """The answer to a look-up of a history."""

    # Tells this state of the history from earlier and later ones.
    revision: str
    # The Unix time of the latest measurement.
    updated: int = 0
    # For each subject, its need under each request that was written.
    needs: Mapping[Subject, tuple[tuple[int | None, Need], ...]] = MappingProxyType({})
    harm: tuple[Harm, ...] = ()
    # Why no size can be taken from it, and whether that deserves a warning.
    problem: str | None = None
    warn: bool = False
    # Policies have no clock, so providers set this with `at`.
    now: float = 0

    def at(self, now: float) -> "Learned":
        if not self.problem and self.updated > now + CLOCK_SLACK_SECONDS:
            return self._replace(problem="its usage history is dated in the future", warn=True)
        return self._replace(now=now)

    def why_unusable(self, *, service: bool) -> str | None:
        days = DAYS_KEPT if service else EXPIRY_DAYS
        if not self.problem and self.updated < self.now - days * DAY:
            return f"its use was last measured over {days} days ago"
        return self.problem

    def need(self, subject: Subject, written: int | None) -> Need | None:
        """A request that has not been measured yet takes the largest need that carries over."""
        by_request = dict(self.needs.get(subject, ()))
        carried = (need for old, need in by_request.items() if carries_over(old, written))
        if written in by_request:
            return by_request[written]
        return max(carried, key=lambda need: max(need.request, need.floor), default=None)

    def latest_harm(self, *, service: bool) -> Harm | None:
        """The harm that keeps the workload at its written requests, if any does."""
        since = self.now - ROLLED_BACK_DAYS * DAY if service else 0
        lasting = (each for each in self.harm if each.service == service and each.at > since)
        return max(lasting, key=lambda each: each.at, default=None)


NO_HISTORY = Learned(
    "none", problem="its workload has no usage history yet; `podfit controller --learn` keeps one"
)


def history_key(pod: Pod, revision: str = "") -> Key[Sequence[Learned]]:
    """The answer holds at most one. A provider that still has `revision` answers with that."""
    return workload_history_key(str(workload_of(pod)), revision)


def workload_history_key(workload: str, revision: str = "") -> Key[Sequence[Learned]]:
    return Key(KIND, history_name(workload), uid=revision)


def read_learned(manifest: Json) -> Learned:
    """Never raises: a history that cannot be read has a `problem`."""
    revision = str(manifest["metadata"].get("resourceVersion") or "unstored")
    try:
        spec = read_spec(manifest)
    except HistoryError as error:
        return Learned(revision, problem=f"its usage history cannot be read: {error}", warn=True)
    needs: dict[Subject, tuple[tuple[int | None, Need], ...]] = {}
    for each in spec.series:
        subject = _shared(Subject(each.container, each.resource, each.service))
        needs[subject] = (*needs.get(subject, ()), (each.written, each.need()))
    return Learned(revision, spec.updated, needs, tuple(spec.harm))


@lru_cache(maxsize=4096)
def _shared(subject: Subject) -> Subject:
    """Thousands of histories repeat the same few containers."""
    return subject
