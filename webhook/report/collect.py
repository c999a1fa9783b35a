"""From a survey of a cluster to its report."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from http import HTTPStatus

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.model.times import DAY
from policies.core.model.workload import Workload, is_service
from policies.right_size.estimator import is_whole_day
from policies.right_size.series import Subject
from policies.right_size.stored import UNITS
from webhook.accounting.arguments import Grouping, Prices
from webhook.accounting.footprint import requests_of
from webhook.accounting.report import label_warnings
from webhook.cluster.api import ApiError
from webhook.cluster.reader import PATHS, read_all
from webhook.preview.survey import Survey
from webhook.preview.surveyed import Request, SurveyedPod
from webhook.report import causes
from webhook.report.causes import Cause, cause_of
from webhook.report.model import (
    NodeCount,
    Point,
    Report,
    SizedContainer,
    SizedWorkload,
    Sizing,
    Sums,
)
from webhook.report.nodes import PodSizes, count_nodes
from webhook.runtime.progress import Progress


def make_report(
    survey: Survey, grouping: Grouping, prices: Prices | None, progress: Progress
) -> Report:
    """Raises ApiError."""
    collector = _Collector(survey, grouping)
    survey.visit(collector.add)
    warnings, namespaces = survey.warnings(), survey.snapshot.namespaces
    warnings += label_warnings(grouping, (each.team for each in collector.workloads.values()))
    warnings += prices.warnings() if prices else []
    scope = "All namespaces"
    if namespaces:
        scope = f"Namespace{'s' * (len(namespaces) > 1)} {', '.join(namespaces)}"
    return Report(
        made=collector.now,
        scope=f"{scope}, pods with {survey.selector}" if survey.selector else scope,
        source=survey.usage.sources() or "",
        grouping=grouping,
        prices=prices,
        workloads=list(collector.workloads.values()),
        nodes=_read_nodes(survey, collector.sizes, warnings, progress) if collector.sizes else None,
        warnings=warnings,
    )


def _read_nodes(
    survey: Survey, sizes: dict[str, PodSizes], warnings: list[str], progress: Progress
) -> NodeCount | None:
    """Pods that are not in the report take room too, so this reads those of every namespace."""

    def read(path: str) -> Iterator[Json]:
        return read_all(survey.snapshot.cluster.api, path, None, counting)

    def counting(_: str, done: int, of: int | None) -> None:
        progress("Counting nodes", done, of)

    try:
        return count_nodes(read(PATHS["Node"]), read("/api/v1/pods"), sizes)
    except UnreadableError as error:
        warnings.append(f"nodes are not counted, as a node or a pod cannot be read: {error}")
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        warnings.append("nodes are not counted, as you may not list all nodes and all pods")
    return None


class _Collector:
    def __init__(self, survey: Survey, grouping: Grouping) -> None:
        self._grouping, self.now = grouping, time.time()
        self.workloads: dict[tuple[str, str, Workload], SizedWorkload] = {}
        # By the pod's UID.
        self.sizes: dict[str, PodSizes] = {}
        # The pods of a workload mostly follow each other.
        self._history = lru_cache(16)(survey.usage.history)
        self._points = lru_cache(256)(self._read_points)

    def add(self, found: SurveyedPod) -> None:
        tally, key = (
            found.tally,
            (found.group(self._grouping).name, found.namespace.name, found.workload),
        )
        if key not in self.workloads:
            harm = found.learned.latest_harm(service=is_service(found.after))
            self.workloads[key] = SizedWorkload(
                *key, harm=found.learned.harm, is_rolled_back=harm is not None
            )
        row, requests = self.workloads[key], list(found.requests())
        row.sums = row.sums.plus(
            Sums(
                pods=1,
                now=tally.now,
                after=tally.now - tally.would_save,
                given_back=tally.saved,
                cuts=tally.cut,
                raises=tally.raised,
                used=tally.used,
            )
        )
        sizes = PodSizes(tally.now + tally.saved, tally.now, tally.now - tally.would_save)
        self.sizes[found.stored.metadata["uid"]] = sizes
        points = partial(self._points, found.namespace.name, found.workload)
        for cpu, memory in zip(requests[::2], requests[1::2], strict=True):
            name, _, daily = cpu.subject
            sizings = (
                _sizing(each, points(each.subject, each.written, each.need.measured))
                for each in (cpu, memory)
            )
            container = SizedContainer(name, found.after.by_name[name].role, daily, *sizings)
            row.containers[container] = row.containers.get(container, 0) + 1
        for cause, amount in _parts(found, requests, sizes.sized):
            row.held[cause] += amount

    def _read_points(
        self, namespace: str, workload: Workload, subject: Subject, written: int | None, count: int
    ) -> tuple[Point, ...]:
        history = self._history(namespace, workload)
        measurements = history.behind(subject, written, count) if history else []
        # Replicas with different written requests each give a day. The highest one is shown.
        highest = {
            each.end // DAY if subject.service else each.id: Point(
                each.end,
                each.used * UNITS[subject.resource],
                is_whole=is_whole_day(each, self.now) if subject.service else each.is_whole,
                is_partial=each.quality == "partial",
            )
            for each in sorted(measurements, key=lambda each: each.used or 0)
            if each.used is not None
        }
        return tuple(sorted(highest.values()))


def _parts(
    found: SurveyedPod, requests: Sequence[Request], total: Capacity
) -> Iterator[tuple[Cause, Capacity]]:
    """Splits what is counted for the sized pod into use, margins and whatever holds more."""
    running = NOTHING
    for each in requests:
        name, resource, _ = each.subject
        if found.after.by_name[name].role == "init":
            continue
        after = each.after or 0
        used = min(each.used or 0, after)
        # A size that rests on too few measurements says nothing of the margin.
        wanted = 0 if cause_of(each.why) is causes.UNMEASURED else each.need.request
        enough = min(max(wanted * UNITS[resource], used), after)
        yield causes.IN_USE, Capacity.of({resource: used})
        yield causes.MARGIN, Capacity.of({resource: enough - used})
        yield cause_of(each.why), Capacity.of({resource: after - enough})
        running += Capacity.of({resource: after})
    # A cut is not counted if an autoscaler would answer it with more replicas.
    reserved = requests_of(found.after)
    yield causes.POD_ITSELF, reserved - running
    yield causes.HPA if found.autoscalers else causes.OTHER, total - reserved


def _sizing(request: Request, points: tuple[Point, ...]) -> Sizing:
    return Sizing(
        request.subject.resource,
        request.written,
        request.now,
        request.after,
        request.why,
        cause_of(request.why),
        request.used,
        request.need.measured,
        points,
    )
