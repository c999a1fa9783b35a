"""From the policies' runs to the sized pod and its record."""

from typing import NamedTuple

from policies.core.apiserver.defaulting import pod_level_defaults
from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.policy_run import PolicyRun
from policies.core.model.pod import Pod
from policies.core.model.quantity import format_quantity
from policies.core.model.resources import is_resizable
from policies.core.record.annotation import (
    AUDIT_ANNOTATION,
    RECORD_ANNOTATION,
    Change,
    QuotaCost,
    Record,
    Withheld,
)
from policies.core.settings.pod_settings import PodSettings
from policies.core.settings.selection import UNAVAILABLE, Mode

# The API server's limit on the keys and values of one object's annotations together.
_ANNOTATION_BYTES = 256 * 1024
# LimitRanger rewrites an annotation of its own when it runs again, with a clause per container.
_LIMIT_RANGER_BYTES_PER_CONTAINER = 256
# The chart makes each of these unavailable while its job is off.
_JOBS_NEEDED = {
    "right-size": "learn what pods use",
    "startup-boost": "end boosts",
    "opportunistic": "offer spare capacity",
}


class PodWithRecord(NamedTuple):
    """The pod after all policies, and the record of how it got there."""

    pod: Pod
    record: Record
    # The annotation's value, or None if there is nothing to say or no room to say it.
    record_text: str | None
    runs: list[PolicyRun]


def summarise(
    written: Pod, runs: list[PolicyRun], settings: PodSettings, surroundings: Surroundings
) -> PodWithRecord:
    room = annotation_room(written, settings.mode, surroundings)
    while True:
        pod, record = _summary(written, runs, settings, surroundings)
        text = record.dumps() if record else None
        fits = text is None or len(text.encode()) <= room
        if fits or not _give_up_last_change(written, runs):
            return PodWithRecord(pod, record, text if fits else None, runs)


def annotation_room(pod: Pod, mode: Mode, surroundings: Surroundings) -> int:
    replaced = (AUDIT_ANNOTATION,) if mode == "audit" else (AUDIT_ANNOTATION, RECORD_ANNOTATION)
    others = sum(
        len(f"{key}{value}".encode())
        for key, value in pod.annotations.items()
        if key not in replaced
    )
    if surroundings.limit_ranges:
        others += _LIMIT_RANGER_BYTES_PER_CONTAINER * len(pod.containers)
    return _ANNOTATION_BYTES - others - len(AUDIT_ANNOTATION)


def _give_up_last_change(written: Pod, runs: list[PolicyRun]) -> bool:
    """A change that cannot be recorded cannot be explained or undone, so it is not made."""
    for index, run in reversed(list(enumerate(runs))):
        if run.changed:
            before = runs[index - 1].pod if index else written
            withheld = Withheld(run.policy.name, "its record does not fit in the annotations")
            runs[index] = PolicyRun(run.policy, before, withheld=[withheld])
            for later in runs[index:]:
                later.pod = before
            return True
    return False


def _summary(
    written: Pod, runs: list[PolicyRun], settings: PodSettings, surroundings: Surroundings
) -> tuple[Pod, Record]:
    record = Record(withheld=_not_run(settings))
    for run in runs:
        record.changes += run.changes
        record.withheld += run.withheld
        if run.priority_change:
            record.priority_changes.append(run.priority_change)
        if run.memo:
            record.memos[run.policy.name] = run.memo
    pod = runs[-1].pod if runs else written
    if (
        record
        or RECORD_ANNOTATION in written.annotations
        or AUDIT_ANNOTATION in written.annotations
    ):
        pod = _with_pod_level_spelt_out(pod, record)
    if pod is not written:
        record.quota_costs = _quota_costs(written, pod, surroundings)
    return pod, record


def _not_run(settings: PodSettings) -> list[Withheld]:
    """A warning reaches only whoever creates the pod, which is usually a controller."""
    if settings.left_alone:
        return [Withheld("podfit", settings.left_alone, warn=False)]
    names = dict.fromkeys(each.policy for each in settings.problems if each.unavailable)
    return [Withheld(name, _why_unavailable(name), warn=False) for name in filter(None, names)]


def _why_unavailable(policy: str) -> str:
    job = _JOBS_NEEDED.get(policy)
    return f"{UNAVAILABLE}; it needs podfit's controller to {job}" if job else UNAVAILABLE


def _with_pod_level_spelt_out(pod: Pod, record: Record) -> Pod:
    """After any patch the API server fills these in. Recorded, they can be undone."""
    defaults = {
        f: amount for f, amount in pod_level_defaults(pod).items() if is_resizable(f.resource)
    }
    for field, amount in defaults.items():
        causes = (c.policy for c in record.changes if c.field.resource == field.resource)
        why = "once the pod is patched, spec.resources requests what the containers do"
        record.changes.append(Change(field, None, amount, next(causes, "podfit"), why))
    return pod.resized(defaults)


def _quota_costs(written: Pod, sized: Pod, surroundings: Surroundings) -> list[QuotaCost]:
    costs = []
    for quota in surroundings.quotas:
        before = quota.charges(written)
        for allowance, charge in quota.charges(sized).items():
            if (extra := charge - before.get(allowance, 0)) > 0:
                spelt = format_quantity(extra, allowance.resource or "pods")
                costs.append(QuotaCost(quota.name, allowance.key, spelt))
    return sorted(costs)
