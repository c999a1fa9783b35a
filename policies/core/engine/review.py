"""The one way through for every pod: settings, undo, policies, guard, record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import orjson

from policies.core.apiserver.defaulting import pod_level_defaults
from policies.core.apiserver.surroundings import NEWEST_TESTED, Surroundings
from policies.core.engine.asking import Failure
from policies.core.engine.notes import lapsed_changes, notes_on
from policies.core.engine.pipeline import Pipeline
from policies.core.engine.summary import PodWithRecord, annotation_room, summarise
from policies.core.guard.admission import AdmissionCheck
from policies.core.model.lookups import Key, Lookups
from policies.core.model.parsing import UnreadableError, read_pod
from policies.core.model.pod import Pod
from policies.core.record.annotation import (
    AUDIT_ANNOTATION,
    RECORD_ANNOTATION,
    BrokenRecordError,
    Record,
    read_record,
)
from policies.core.record.resizes import as_of
from policies.core.record.undo import undo
from policies.core.record.warnings import as_warnings, record_warnings
from policies.core.settings.config import Config
from policies.core.settings.pod_settings import PodSettings, Resolver
from policies.core.settings.registry import Registry
from policies.core.settings.selection import PREFIX, Mode, Problem, Selection
from policies.core.systems import GROUP_ANNOTATION

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
# etcd refuses objects above 1.5 MiB, and the record and patch must not push a pod over that.
MAX_POD_BYTES = 2**20


@dataclass(frozen=True)
class Edit:
    """How the pod that was received is to be changed. None removes a label or annotation."""

    before: Pod
    after: Pod
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    labels: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """What podfit makes of one pod."""

    mode: Mode
    # Before podfit's changes, with those of an earlier call undone, and after them.
    written: Pod
    sized: Pod
    record: Record = field(default_factory=Record)
    # In audit mode this leaves every size as it was received.
    edit: Edit | None = None
    warnings: Sequence[str] = ()
    problems: Sequence[Problem] = ()
    # By name, the policies that raised or proposed nonsense.
    failures: Mapping[str, Failure] = field(default_factory=dict)
    # The look-ups that no provider answered. With their answers the result might differ.
    unanswered: Sequence[Key[Any]] = ()
    # Remarks on the pod that are neither bad settings nor part of the record.
    notes: Sequence[str] = ()
    # The names of the rules that match the pod.
    rules: Sequence[str] = ()


class _Sizing(NamedTuple):
    written: Pod
    settings: PodSettings
    sized: PodWithRecord


class Engine:
    """Sizes pods. It does no I/O, so the server and every command share it."""

    def __init__(self, registry: Registry, config: Config | None = None) -> None:
        self.registry = registry
        self.config = config or Config()
        self._resolver = Resolver(registry, self.config)

    def selection(
        self,
        labels: Mapping[str, str],
        annotations: Mapping[str, str] | None = None,
        namespace: str = "",
    ) -> Selection:
        """What a namespace's labels and a pod's annotations amount to, without rules."""
        return self._resolver.without_rules(labels, annotations or {}, namespace)

    def grouped(self, pod: Pod, around: Surroundings) -> Pod:
        """With the annotation that the rules' `groupBy` gives it, so that it has its workload."""
        return self._resolver.grouped(pod, around.labels, around.namespace)

    def settings_of(self, pod: Pod, around: Surroundings) -> PodSettings:
        """For a pod with the sizes that it was written with."""
        return self._resolver.for_pod(self.grouped(pod, around), around.labels, around.namespace)

    def review_running(self, written: Pod, around: Surroundings) -> Outcome:
        """Size a pod that has started already, given as it was written. It has no `edit`."""
        written = self.grouped(written, around)
        settings = self._resolver.for_pod(written, around.labels, around.namespace)
        lookups, share = Lookups(around.namespace, around.providers), self.config.spare_node_share
        runs = Pipeline(written, settings, around, lookups, share, {}, is_running=True).run()
        sized = summarise(written, runs, settings, around)
        failures = {run.policy.name: run.failure for run in runs if run.failure is not None}
        return Outcome(settings.mode, written, sized.pod, sized.record, failures=failures)

    def review(
        self, manifest: object, surroundings: Surroundings, at_most_bytes: int | None = None
    ) -> Outcome:
        """Size a pod that is being created. Raises UnreadableError if it is not a usable pod.

        A caller that knows a bound on the size of the pod's JSON saves the engine measuring it.
        """
        return self.review_pod(read_pod(manifest), surroundings, at_most_bytes)

    def review_pod(
        self, received: Pod, around: Surroundings, at_most_bytes: int | None = None
    ) -> Outcome:
        if _MIRROR_ANNOTATION in received.annotations:
            return Outcome("off", received, received)
        if around.nodes.all_run_windows(received):
            received = replace(received, on_windows_nodes=True)
        grouped = self.grouped(received, around)
        settings = self._resolver.for_pod(grouped, around.labels, around.namespace)
        if settings.mode == "off":
            return _left_as_written(received, settings)
        if received.pod_level and around.kubernetes_version > NEWEST_TESTED:
            return _left_as_written(received, settings, _untested(around))
        if at_most_bytes is None or at_most_bytes > MAX_POD_BYTES:
            _check_storable(received)

        lookups = Lookups(around.namespace, around.providers)
        record_notes: list[str] = []
        try:
            attempt = self._size_afresh(received, around, lookups, record_notes)
        except BrokenRecordError as error:
            attempt, record_notes = None, [f"ignored the annotation {RECORD_ANNOTATION}: {error}"]
        written, settings, sized = attempt or self._size(grouped, settings, around, lookups, {})
        notes = list(notes_on(written, settings, sized.record))
        warnings = (
            *(problem.message for problem in settings.problems),
            *record_notes,
            *notes,
            *record_warnings(sized.record, audit=settings.mode == "audit"),
        )
        return Outcome(
            mode=settings.mode,
            written=written,
            sized=sized.pod,
            record=sized.record,
            edit=self._edit(received, sized, settings.mode, around),
            warnings=as_warnings(warnings),
            problems=settings.problems,
            failures={s.policy.name: s.failure for s in sized.runs if s.failure is not None},
            unanswered=lookups.unanswered(),
            notes=notes,
            rules=settings.rules,
        )

    def _size(
        self,
        written: Pod,
        settings: PodSettings,
        around: Surroundings,
        lookups: Lookups,
        memos: Mapping[str, Mapping[str, str]],
    ) -> _Sizing:
        pipeline = Pipeline(written, settings, around, lookups, self.config.spare_node_share, memos)
        return _Sizing(written, settings, summarise(written, pipeline.run(), settings, around))

    def _size_afresh(
        self, received: Pod, around: Surroundings, lookups: Lookups, notes: list[str]
    ) -> _Sizing | None:
        """Undo the pod's record, if it has one, and size what that gives."""
        if (text := received.annotations.get(RECORD_ANNOTATION)) is None:
            return None
        record = as_of(read_record(text), received)
        written = self.grouped(undo(received, record, around), around)
        # Rules match the pod as written, so that both calls for one pod find the same ones.
        settings = self._resolver.for_pod(written, around.labels, around.namespace)
        if settings.mode == "off":
            raise BrokenRecordError("undoing it would turn podfit off for the pod")
        attempt = self._size(written, settings, around, lookups, record.memos)
        # Only the result counts: a true record can undo to a pod that podfit had made admissible.
        if AdmissionCheck(received, around).new_refusals(attempt.sized.pod):
            raise BrokenRecordError("undoing it would get the pod refused")
        if settings.mode == "enforce":
            notes += lapsed_changes(record, received, written, settings)
        return attempt

    def _edit(self, received: Pod, sized: PodWithRecord, mode: Mode, around: Surroundings) -> Edit:
        group = _group_edit(received, sized.pod, mode, around)
        if mode == "audit":
            # Any patch would have the API server fix these, and audit must change no size.
            if pod_level_defaults(received):
                return Edit(received, received)
            return Edit(received, received, {AUDIT_ANNOTATION: sized.record_text, **group})
        marked = {run.policy.marker for run in sized.runs if run.changed}
        return Edit(
            received,
            sized.pod,
            {RECORD_ANNOTATION: sized.record_text, AUDIT_ANNOTATION: None, **group},
            {PREFIX + key: "true" if key in marked else None for key in self.registry.markers},
        )


def _group_edit(
    received: Pod, sized: Pod, mode: Mode, around: Surroundings
) -> dict[str, str | None]:
    group = sized.annotations.get(GROUP_ANNOTATION)
    # Any patch has the API server fill in pod-level sizes, which a mere name must not cause.
    if group == received.annotations.get(GROUP_ANNOTATION) or pod_level_defaults(sized):
        return {}
    return {GROUP_ANNOTATION: group if annotation_room(sized, mode, around) >= 0 else None}


def _left_as_written(pod: Pod, settings: PodSettings, *notes: str) -> Outcome:
    warnings = as_warnings((*(problem.message for problem in settings.problems), *notes))
    return Outcome(
        settings.mode,
        pod,
        pod,
        warnings=warnings,
        problems=settings.problems,
        notes=notes,
        rules=settings.rules,
    )


def _untested(around: Surroundings) -> str:
    """From 1.37, pod-level resources are filled in after the webhooks, which is not modelled."""
    version, tested = ("{}.{}".format(*v) for v in (around.kubernetes_version, NEWEST_TESTED))
    return (
        f"the pod is left as written, as it has spec.resources, and podfit has been tested "
        f"only up to Kubernetes {tested}, not on {version}"
    )


def _check_storable(pod: Pod) -> None:
    try:
        too_large = len(orjson.dumps((pod.metadata, pod.spec))) > MAX_POD_BYTES
    except orjson.JSONEncodeError as error:
        raise UnreadableError(f"it is not plain JSON ({error})") from None
    if too_large:
        raise UnreadableError(f"it is larger than {MAX_POD_BYTES // 2**20} MiB")
