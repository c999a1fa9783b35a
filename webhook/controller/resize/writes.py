"""One resize from start to end: open it in the record, send it, and close it."""

import logging
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from policies.core.model.quantity import format_quantity
from policies.core.record.annotation import (
    AUDIT_ANNOTATION,
    RECORD_ANNOTATION,
    Change,
    Direction,
    Record,
    Resize,
)
from policies.core.record.resizes import closed, completed, opened
from policies.core.stored.owner import event_target
from policies.core.stored.pod import StoredPod
from policies.right_size import RightSize
from webhook.accounting.footprint import requests_of
from webhook.cluster.api import ApiError, Object
from webhook.controller import metrics
from webhook.controller.events import Events, Severity
from webhook.controller.objects import read_ref
from webhook.controller.pod_writer import PodWriter, resize_spec
from webhook.running.pacing import Times
from webhook.running.pods import RunningPod, read_running_pod
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

Failure = Literal["refused", "taken-back", "no-room"]

# Asking again would get the same answer. After any other error the write may have been made.
REFUSALS = (400, 403, 422)
_DONE = {"cut": "RequestsLowered", "raise": "RequestsRaised", "restore": "RequestsRestored"}


class _Written(NamedTuple):
    # The versions that the cache may still show.
    outdated: frozenset[str]
    pod: RunningPod


class Resizer:
    """Whatever write is lost, the next pass can tell from the pod what is left to do."""

    def __init__(self, writer: PodWriter, events: Events, times: Times) -> None:
        self._writer, self._events, self._times = writer, events, times
        # By UID, pods as they are since a write that the cache does not show yet.
        self._written: dict[str, _Written] = {}
        # The kubelet's answer to taking a resize back can get in the way of closing the record.
        self._taken_back: set[str] = set()

    def up_to_date(self, cached: Iterable[RunningPod]) -> list[RunningPod]:
        earlier, self._written, pods = self._written, {}, []
        for pod in cached:
            if (written := earlier.get(pod.uid)) and pod.version in written.outdated:
                self._written[pod.uid] = written
            pods.append(self._written[pod.uid].pod if pod.uid in self._written else pod)
        self._taken_back &= {pod.uid for pod in pods if pod.resizes.open}
        return pods

    def begin(self, stored: StoredPod, resize: Resize, memo: Mapping[str, str]) -> None:
        """`memo` has the peaks by which the new sizes suit an HPA. Raises ApiError."""
        record = opened(Record() if stored.believed.audited else stored.believed.record, resize)
        if memo:
            record.memos = {**record.memos, RightSize.name: memo}
        annotations = {**stored.pod.annotations, RECORD_ANNOTATION: record.dumps()}
        # If no answer comes, the resize counts as open until a later write has closed it.
        assumed = {**stored.manifest, "metadata": {**stored.metadata, "annotations": annotations}}
        self._remember(stored, assumed)
        try:
            stored = self._write_record(stored, record)
        except ApiError as error:
            if error.status in REFUSALS:
                self._remember(stored, dict(stored.manifest))
            raise
        try:
            self._resize(stored, resize.changes)
        except ApiError as error:
            if error.status not in REFUSALS:
                raise
            self._write_record(stored, closed(record, failed_at=resize.at))
            self.tell_failure(stored, resize.direction, "refused", str(error))

    def follow(self, stored: StoredPod, now: float, *, is_scaled: bool) -> bool:
        """Take an open resize further. Returns whether there was anything to write."""
        record, pod = stored.believed.record, stored.pod
        if (resize := record.resizes.open) is None:
            return False
        is_overdue = now >= resize.at + self._times.patience
        made = [each for each in resize.changes if pod.amount(each.field) == each.new]
        if not made:
            has_failed = is_overdue or stored.metadata["uid"] in self._taken_back
            self._write_record(stored, closed(record, failed_at=now if has_failed else None))
        elif stored.is_resized_by_others or _is_carried_out(stored, made):
            before = requests_of(pod.resized({each.field: each.old for each in made}))
            self._write_record(stored, completed(record, resize, before, stored.status.bound_at))
            metrics.RESIZES.labels(resize.direction, "done").inc()
            self.tell(stored, "Normal", _DONE[resize.direction], described(made))
        # An HPA reads the spec, so it counts on a raise that the pod has not been given.
        elif is_overdue or (is_scaled and stored.resize_refusal):
            why = stored.resize_refusal or "the kubelet did not carry it out in time"
            self._taken_back.add(stored.metadata["uid"])
            back = self._resize(stored, [each._replace(new=each.old) for each in made])
            self.tell_failure(stored, resize.direction, "taken-back", why)
            self._write_record(back, closed(back.believed.record, failed_at=now))
        else:
            return False
        return True

    def tell_failure(
        self, stored: StoredPod, direction: Direction, outcome: Failure, why: str
    ) -> None:
        metrics.RESIZES.labels(direction, outcome).inc()
        what = "was taken back" if outcome == "taken-back" else "was not made"
        self.tell(stored, "Warning", "ResizeFailed", f"A {direction} {what}: {why}")

    def tell(self, stored: StoredPod, severity: Severity, reason: str, message: str) -> None:
        """Replicas that fare alike share one Event."""
        ref, owner = read_ref("Pod", stored.manifest), event_target(stored.pod)
        log.info("resize", extra=fields(pod=str(ref), reason=reason, detail=message))
        text, once = f"Pod {ref.name}: {message}", f"{reason} {message}"
        self._events.on_workload(ref.namespace, owner, severity, reason, text, once=once)

    def _write_record(self, stored: StoredPod, record: Record) -> StoredPod:
        metadata = {"annotations": {RECORD_ANNOTATION: record.dumps(), AUDIT_ANNOTATION: None}}
        ref, version = read_ref("Pod", stored.manifest), stored.metadata["resourceVersion"]
        return self._remember(stored, self._writer.set_metadata(ref, version, metadata))

    def _resize(self, stored: StoredPod, changes: Iterable[Change]) -> StoredPod:
        spec = resize_spec(stored.pod, {each.field: each.new for each in changes})
        ref, version = read_ref("Pod", stored.manifest), stored.metadata["resourceVersion"]
        return self._remember(stored, self._writer.resize(ref, version, spec))

    def _remember(self, before: StoredPod, manifest: Object) -> StoredPod:
        after, outdated = StoredPod(manifest), frozenset([before.metadata["resourceVersion"]])
        if pod := read_running_pod(after):
            if earlier := self._written.get(pod.uid):
                outdated |= earlier.outdated
            self._written[pod.uid] = _Written(outdated, pod)
        return after


def described(changes: Iterable[Change]) -> str:
    return ". ".join(
        f"{field.path} of {field.container} goes from {format_quantity(old or 0, field.resource)} "
        f"to {format_quantity(new or 0, field.resource)}: {why}"
        for field, old, new, _, why in changes
    )


def _is_carried_out(stored: StoredPod, changes: Iterable[Change]) -> bool:
    """A runtime may round what it reports, so that need only be nearer to the new value."""
    reported = stored.status.amounts
    return not stored.is_being_resized and all(
        abs(reported[field] - (new or 0)) < abs(reported[field] - (old or 0))
        for field, old, new, *_ in changes
        if field in reported
    )
