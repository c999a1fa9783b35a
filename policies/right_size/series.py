"""One container's measurements of one resource, kept apart by the request that was written."""

from dataclasses import dataclass, field
from typing import NamedTuple

from policies import CPU, MEMORY
from policies.right_size import estimator
from policies.right_size.estimator import Need
from policies.right_size.measurement import Measurement

# How many written requests are kept apart at once.
_MOST_REQUESTS = 4


class Subject(NamedTuple):
    """What is measured. A service is measured by the day, and anything else by the run."""

    container: str
    resource: str
    service: bool


def carries_over(old: int | None, new: int | None) -> bool:
    """A written request that rose by more than a tenth is its author's warning."""
    return (new or 0) * 10 <= (old or 0) * 11


@dataclass
class _Written:
    """The pods that were written with one request."""

    request: int | None
    # When the first and the newest of them were created.
    since: int
    at: int
    by_id: dict[str, Measurement] = field(default_factory=dict)

    def inherits(self, other: "_Written") -> bool:
        """Requests that take turns are two sizes of work, unless they are nearly the same."""
        succeeds = other.at <= self.since or carries_over(self.request, other.request)
        return other is not self and succeeds and carries_over(other.request, self.request)


class Measurements:
    """All the written requests share one window, which bounds the size of a history."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.by_request: dict[int | None, _Written] = {}

    def written(self, request: int | None, since: int, at: int) -> _Written:
        """Note pods that were created with this request between these times."""
        written = self.by_request.setdefault(request, _Written(request, since, at))
        written.since, written.at = min(written.since, since), max(written.at, at)
        return written

    def add(self, written: _Written, new: Measurement) -> None:
        old = written.by_id.get(new.id)
        is_peak = self._subject.resource == MEMORY
        written.by_id[new.id] = old.merged(new, is_peak=is_peak) if old else new

    def everything(self) -> list[Measurement]:
        return [each for written in self.by_request.values() for each in written.by_id.values()]

    def trim(self, now: float) -> None:
        kept = set(estimator.in_window(self.everything(), now, service=self._subject.service))
        for written in list(self.by_request.values()):
            written.by_id = {key: each for key, each in written.by_id.items() if each in kept}
            if not written.by_id:
                del self.by_request[written.request]
        while len(self.by_request) > _MOST_REQUESTS:
            self._drop_least_used()

    def _drop_least_used(self) -> None:
        """The newest is spared, or no further request could ever be learned."""
        *older, _ = in_order = sorted(self.by_request.values(), key=lambda each: each.at)
        dropped = self.by_request.pop(min(older, key=lambda each: len(each.by_id)).request)
        if heir := next((each for each in in_order if each.inherits(dropped)), None):
            for measurement in dropped.by_id.values():
                self.add(heir, measurement)

    def need(self, written: _Written, now: float) -> Need:
        sources = [written, *filter(written.inherits, self.by_request.values())]
        found = sorted((m for each in sources for m in each.by_id.values()), key=estimator.in_time)
        _, resource, service = self._subject
        if service:
            of_days = estimator.cpu_of_days if resource == CPU else estimator.memory_of_days
            return of_days(found, now)
        return estimator.cpu_of_runs(found) if resource == CPU else estimator.memory_of_runs(found)
