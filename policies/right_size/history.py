"""A workload's measurements: adding to them, and storing them as a UsageHistory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies import CPU, MEMORY
from policies.right_size import estimator, stored
from policies.right_size.estimator import DAY, RUNS_KEPT, Estimate, Measurement
from policies.right_size.naming import history_name
from policies.right_size.stored import UNITS, HistoryError, Json, StoredSeries

# A measurement is stored as one line: end, id, seconds, use or "-", then any floor and limit.
_LINE = re.compile(r"(\d{1,11}) (\S{1,12}) (\d{1,9}) (\d{1,9}|-)(?: (\d{1,9}) (\d{1,9}))?")
_LARGEST_NUMBER = 10**9 - 1
_SUMMARY_WIDTH = 200


class Observation(NamedTuple):
    """A measurement, with what it is of."""

    container: str
    resource: str
    # The request that the pod's author wrote, and when that pod was created.
    written: int | None
    created: int
    measurement: Measurement


@dataclass
class _Series:
    written: int | None
    # When the newest pod with that request was created. Older pods cannot change it back.
    written_at: int
    measurements: list[Measurement] = field(default_factory=list)


@dataclass
class History:
    """A bounded summary of what one workload has used. Adding the same thing twice is harmless."""

    workload: str
    service: bool
    # By container and resource.
    _series: dict[tuple[str, str], _Series] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._series)

    def add(self, observations: Iterable[Observation], now: float) -> None:
        for each in sorted(observations, key=lambda each: (each.created, each.measurement.end)):
            key = each.container, each.resource
            series = self._series.get(key)
            if series and series.written != each.written and each.created < series.written_at:
                continue
            if series is None or series.written != each.written:
                series = self._series[key] = _Series(each.written, each.created)
            series.written_at = max(series.written_at, each.created)
            self._insert(series.measurements, each.measurement, each.resource)
        self._trim(now)

    def ids(self) -> set[str]:
        """The runs or days that it holds."""
        return {each.id for series in self._series.values() for each in series.measurements}

    def _insert(self, measurements: list[Measurement], new: Measurement, resource: str) -> None:
        index = next((i for i, old in enumerate(measurements) if old.id == new.id), None)
        if index is None:
            measurements.append(new)
        elif self.service:
            measurements[index] = _same_day(measurements[index], new, resource)

    def _trim(self, now: float) -> None:
        latest: dict[str, int] = {}
        for (container, _), series in self._series.items():
            series.measurements = estimator.in_window(
                series.measurements, now, service=self.service
            )
            for last in series.measurements[-1:]:
                latest[container] = max(latest.get(container, 0), last.end)
        recent = [name for name, end in latest.items() if end > now - stored.EXPIRY_DAYS * DAY]
        kept = set(sorted(recent, key=lambda name: -latest[name])[: stored.MAX_CONTAINERS])
        self._series = {
            key: series
            for key, series in self._series.items()
            if key[0] in kept and series.measurements
        }

    def manifest(self, namespace: str, now: float) -> dict[str, Any]:
        """The object to store, with the sizes that follow from the measurements."""
        containers: dict[str, dict[str, Any]] = {}
        for (name, resource), series in self._series.items():
            entry = _entry(series, resource, self._estimate(series, resource, now))
            containers.setdefault(name, {"name": name})[resource] = entry.spelt(resource)
        updated = max(series.measurements[-1].end for series in self._series.values())
        head = stored.StoredHistory.model_construct(
            format=1, workload=self.workload, service=self.service, updated=updated, containers=[]
        )
        spec = head.model_dump(mode="json") | {
            "days" if self.service else "runs": len(self.ids()),
            "sizes": _summary(containers.values()),
            "containers": list(containers.values()),
        }
        metadata = {"name": history_name(self.workload), "namespace": namespace}
        return {
            "apiVersion": stored.API_VERSION,
            "kind": stored.KIND,
            "metadata": metadata,
            "spec": spec,
        }

    def _estimate(self, series: _Series, resource: str, now: float) -> Estimate | None:
        if self.service:
            of_days = estimator.cpu_of_days if resource == CPU else estimator.memory_of_days
            return of_days(series.measurements, now)
        if resource == CPU:
            return estimator.cpu_of_runs(series.measurements)
        return estimator.memory_of_runs(series.measurements)


def read_history(manifest: Json, now: float) -> History:
    """Raises HistoryError."""
    spec = stored.read_spec(manifest)
    series = {key: _read_series(entry, now) for key, entry in spec.series().items()}
    return History(spec.workload, spec.service, series)


def _same_day(old: Measurement, new: Measurement, resource: str) -> Measurement:
    """Two looks at one day, such as before and after a restart of the controller."""
    measured = [each for each in (new, old) if each.used is not None] or [new]
    longer = max(measured, key=lambda each: each.seconds)
    # Peaks can be combined, but percentiles cannot.
    if resource == MEMORY and longer.used is not None:
        longer = longer._replace(used=max(old.used or 0, new.used or 0))
    return longer._replace(
        end=max(old.end, new.end), floor=max(old.floor, new.floor), limit=max(old.limit, new.limit)
    )


def _entry(series: _Series, resource: str, estimate: Estimate | None) -> StoredSeries:
    request, cautious, measured, within, used = estimate or (0, 0, 0, 0, 0)
    unit = UNITS[resource]
    return StoredSeries.model_construct(
        written=series.written,
        written_at=series.written_at,
        measured=measured,
        within=within,
        used=used * unit,
        request=request * unit,
        cautious=cautious * unit * (cautious != request),
        floor=max(each.floor for each in series.measurements) * unit,
        limit=max(each.limit for each in series.measurements) * unit,
        measurements="".join(map(_line, series.measurements)),
    )


def _line(measurement: Measurement) -> str:
    end, identity, seconds, used, floor, limit = measurement
    numbers = (seconds, used, floor, limit) if floor or limit else (seconds, used)
    spelt = ("-" if each is None else str(min(each, _LARGEST_NUMBER)) for each in numbers)
    return f"{end} {identity} {' '.join(spelt)}\n"


def _read_series(entry: StoredSeries, now: float) -> _Series:
    series = _Series(entry.written, entry.written_at)
    for line in filter(None, entry.measurements.split("\n", RUNS_KEPT)):
        if (match := _LINE.fullmatch(line)) is None:
            raise HistoryError(f"its measurements are malformed, or more than {RUNS_KEPT}")
        end, identity, seconds, used, floor, limit = match.groups("0")
        use = None if used == "-" else int(used)
        series.measurements.append(
            Measurement(int(end), identity, int(seconds), use, int(floor), int(limit))
        )
    latest = max([series.written_at, *(each.end for each in series.measurements)])
    if latest > now + stored.CLOCK_SLACK_SECONDS:
        raise HistoryError("it holds a time that is in the future")
    return series


def _summary(containers: Iterable[Json]) -> str:
    """For `kubectl get`: each container with its CPU and memory."""
    text = ", ".join(
        " ".join([each["name"], *(each.get(key, {}).get("request", "-") for key in (CPU, MEMORY))])
        for each in containers
    )
    return text if len(text) <= _SUMMARY_WIDTH else text[: _SUMMARY_WIDTH - 3] + "..."
