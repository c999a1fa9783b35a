"""A workload's measurements and the harm that it came to, stored as a UsageHistory."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from policies import CPU, DAY, MEMORY, format_quantity
from policies.right_size import stored
from policies.right_size.estimator import RUNS_KEPT, in_time
from policies.right_size.learned import ROLLED_BACK_DAYS
from policies.right_size.measurement import Measurement, read_line
from policies.right_size.naming import history_name
from policies.right_size.series import Measurements, Subject, carries_over
from policies.right_size.stored import Harm, HistoryError, Json, StoredHistory, StoredSeries

_COLUMN_WIDTH = 200


class Observation(NamedTuple):
    """A measurement, with what it is of."""

    subject: Subject
    # The request that the pod's author wrote, and when that pod was created.
    written: int | None
    created: int
    measurement: Measurement


class History:
    """A bounded summary of what one workload has used. Adding the same thing twice is harmless."""

    def __init__(self, workload: str) -> None:
        self.workload = workload
        # The Unix time of the latest measurement, and the time up to which the past has been read.
        self.updated = self.read_until = 0
        # Oldest first, and the latest one for each pod.
        self.harm: list[Harm] = []
        self._subjects: dict[Subject, Measurements] = {}

    def __bool__(self) -> bool:
        return bool(self._subjects or self.harm)

    def add(
        self, observations: Iterable[Observation], now: float, harm: Iterable[Harm] = ()
    ) -> None:
        for subject, request, created, measurement in observations:
            measurements = self._of(subject)
            measurements.add(measurements.written(request, created, created), measurement)
            self.updated = max(self.updated, measurement.end)
        self._trim(now)
        latest = {each.pod: each for each in sorted([*self.harm, *harm], key=lambda each: each.at)}
        lasting = (each for each in latest.values() if self._still_counts(each, now))
        self.harm = sorted(lasting, key=lambda each: each.at)[-stored.MAX_HARMS :]
        self.updated = max([self.updated, *(each.at for each in self.harm)])

    def runs(self) -> set[str]:
        """The ids of the runs that it holds."""
        return {each.id for each in self._measurements(service=False)}

    def behind(self, subject: Subject, written: int | None, count: int) -> list[Measurement]:
        """What a size that rests on `count` runs or days was made from, for a chart."""
        by_request = self._subjects[subject].by_request if subject in self._subjects else {}
        if written in by_request and len(by_request[written].by_id) >= count:
            return list(by_request[written].by_id.values())
        related = (each for old, each in by_request.items() if carries_over(old, written))
        return [measurement for each in related for measurement in each.by_id.values()]

    def manifest(self, namespace: str, now: float) -> dict[str, Any]:
        """The object to store, with the sizes that follow from the measurements."""
        series = list(self._series(now))
        spec = StoredHistory(
            format=2,
            workload=self.workload,
            updated=self.updated,
            read_until=self.read_until,
            harm=self.harm,
        ).as_json()
        # These are only for `kubectl get`.
        columns = {
            "runs": len(self.runs()),
            "days": len({each.end // DAY for each in self._measurements(service=True)}),
            "sizes": _summary(series),
            "rolledBack": str(self.harm[-1]) if self.harm else "",
        }
        spec |= {key: value for key, value in columns.items() if value}
        return {
            "apiVersion": stored.API_VERSION,
            "kind": stored.KIND,
            "metadata": {"name": history_name(self.workload), "namespace": namespace},
            "spec": spec | {"series": [each.as_json() for each in series]},
        }

    def _of(self, subject: Subject) -> Measurements:
        return self._subjects.get(subject) or self._subjects.setdefault(
            subject, Measurements(subject)
        )

    def _measurements(self, *, service: bool) -> Iterator[Measurement]:
        for subject, measurements in self._subjects.items():
            if subject.service == service:
                yield from measurements.everything()

    def _trim(self, now: float) -> None:
        """The containers that ran last are kept, as many as there is room for."""
        latest: dict[str, int] = {}
        for subject, measurements in self._subjects.items():
            measurements.trim(now)
            ends = (each.end for each in measurements.everything())
            latest[subject.container] = max([latest.get(subject.container, 0), *ends])
        # The init containers of a service run only when one of its pods is replaced.
        is_service = any(subject.service for subject in self._subjects)
        oldest = 0 if is_service else now - stored.EXPIRY_DAYS * DAY
        recent = sorted((n for n, end in latest.items() if end > oldest), key=lambda n: -latest[n])
        ranks = {name: rank for rank, name in enumerate(recent[: stored.MAX_CONTAINERS])}
        room = stored.MAX_SERIES
        for subject in sorted(self._subjects, key=lambda each: ranks.get(each.container, 0)):
            count = len(self._subjects[subject].by_request)
            if subject.container in ranks and 0 < count <= room:
                room -= count
            else:
                del self._subjects[subject]

    def _still_counts(self, harm: Harm, now: float) -> bool:
        if harm.service:
            return harm.at > now - ROLLED_BACK_DAYS * DAY
        runs = self._measurements(service=False)
        return len({r.id for r in runs if r.end > harm.at and r.quality != "partial"}) < RUNS_KEPT

    def _series(self, now: float) -> Iterator[StoredSeries]:
        for subject, measurements in self._subjects.items():
            for written in sorted(measurements.by_request.values(), key=lambda each: each.at):
                lines = (each.line() for each in sorted(written.by_id.values(), key=in_time))
                yield StoredSeries.of(
                    measurements.need(written, now),
                    **subject._asdict(),
                    written=written.request,
                    written_since=written.since,
                    written_at=written.at,
                    measurements="".join(lines),
                )


def read_history(manifest: Json, now: float) -> History:
    """What a wrong clock has dated in the future is left out. Raises HistoryError."""
    spec, latest = stored.read_spec(manifest), now + stored.CLOCK_SLACK_SECONDS
    history = History(spec.workload)
    history.updated = spec.updated if spec.updated <= latest else 0
    history.read_until = spec.read_until if spec.read_until <= latest else 0
    history.harm = [each for each in spec.harm if each.at <= latest]
    for series in spec.series:
        measurements = history._of(Subject(series.container, series.resource, series.service))
        since, at = (int(min(time, now)) for time in (series.written_since, series.written_at))
        written = measurements.written(series.written, since, at)
        try:
            found = [read_line(line) for line in series.measurements.splitlines()]
        except ValueError as error:
            raise HistoryError(str(error)) from None
        written.by_id = {each.id: each for each in found if each.end <= latest}
        history.updated = max([history.updated, *(each.end for each in written.by_id.values())])
    return history


def _summary(series: Iterable[StoredSeries]) -> str:
    """Each container with its CPU and memory, for the request that was written last."""
    sizes: dict[str, dict[str, str]] = {}
    for each in series:
        size = format_quantity(each.request, each.resource) if each.measured else "-"
        sizes.setdefault(each.container, {CPU: "-", MEMORY: "-"})[each.resource] = size
    text = ", ".join(" ".join([name, *size.values()]) for name, size in sizes.items())
    return text if len(text) <= _COLUMN_WIDTH else text[: _COLUMN_WIDTH - 3] + "..."
