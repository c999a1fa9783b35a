"""What the policy needs of a UsageHistory: the sizes, without the measurements behind them."""

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from policies import Key, Pod
from policies.right_size.estimator import DAY, DAYS_KEPT
from policies.right_size.naming import history_name, workload_name
from policies.right_size.stored import (
    CLOCK_SLACK_SECONDS,
    EXPIRY_DAYS,
    KIND,
    HistoryError,
    Json,
    read_spec,
)


class Need(NamedTuple):
    """What one container needs of one resource, as amounts. See `Estimate`."""

    # The request that the pod's author had written in the pods that were measured.
    written: int | None
    measured: int
    within: int
    used: int
    request: int
    cautious: int
    floor: int
    limit: int


class Learned(NamedTuple):
    """The answer to a look-up of a history."""

    # Tells this state of the history from earlier and later ones.
    revision: str
    service: bool = False
    # The Unix time of the latest measurement.
    updated: int = 0
    # By container and resource.
    needs: Mapping[tuple[str, str], Need] = MappingProxyType({})
    # Why no size can be taken from it, and whether that deserves a warning.
    problem: str | None = None
    warn: bool = False

    def at(self, now: float) -> "Learned":
        """As it stands at this time. Policies have no clock, so providers call this."""
        if self.problem:
            return self
        if self.updated > now + CLOCK_SLACK_SECONDS:
            return self._replace(problem="its usage history is dated in the future", warn=True)
        days = DAYS_KEPT if self.service else EXPIRY_DAYS
        if self.updated < now - days * DAY:
            return self._replace(problem=f"its use was last measured over {days} days ago")
        return self


NO_HISTORY = Learned(
    "none", problem="its workload has no usage history yet; `podfit controller --learn` keeps one"
)


def history_key(pod: Pod, revision: str = "") -> Key[Sequence[Learned]]:
    """The answer holds at most one. A provider that still has `revision` answers with that."""
    return Key(KIND, history_name(workload_name(pod)), uid=revision)


def read_learned(manifest: Json) -> Learned:
    """Never raises: a history that cannot be read has a `problem`."""
    revision = str(manifest["metadata"].get("resourceVersion") or "unstored")
    try:
        spec = read_spec(manifest)
    except HistoryError as error:
        return Learned(revision, problem=f"its usage history cannot be read: {error}", warn=True)
    needs = {
        (sys.intern(name), resource): Need(*(getattr(series, field) for field in Need._fields))
        for (name, resource), series in spec.series().items()
    }
    return Learned(revision, spec.service, spec.updated, needs)
