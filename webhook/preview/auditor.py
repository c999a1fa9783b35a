"""Putting each running pod through the webhook's own engine, as if it were created again."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine, Outcome
from policies.core.guard.owners import autoscalers_of
from policies.core.model.pod import Json, Pod
from policies.core.model.selectors import read_selector
from policies.core.model.spare import is_opportunistic
from policies.core.model.workload import Workload, owner_of
from policies.core.record.annotation import RECORD_ANNOTATION, Record
from policies.core.stored.pod import StoredPod
from policies.core.stored.status import Status
from policies.core.systems import workload_of
from policies.core.text import counted
from policies.right_size import RightSize
from policies.right_size.learned import NO_HISTORY, history_key
from policies.startup_boost import StartupBoost
from webhook.accounting.footprint import requests_of
from webhook.cluster.snapshot import Snapshot
from webhook.preview.autoscalers import shifts
from webhook.preview.histories import Histories, why_not_right_sized, with_histories
from webhook.preview.installed import Installed
from webhook.preview.quotas import QuotaForecast, Replicas, without_charge_of
from webhook.preview.sizes import is_resized, unscheduled
from webhook.preview.surge import SURGING_KINDS, surge_pods
from webhook.preview.tally import Audit, NamespaceTally, tally_of
from webhook.preview.trial import SPARE_ASSUMED, Trial
from webhook.runtime.progress import Progress

_UNFINISHED_RESIZE = "a resize is refused or unfinished, so what the node still holds is counted"


class Auditor:
    """Sizes the pods of a cluster page by page, and keeps only the sums."""

    def __init__(
        self, snapshot: Snapshot, installed: Installed, trial: Trial, past_use: Histories
    ) -> None:
        """`past_use` stands in for the cluster's usage histories in the trial."""
        self._snapshot, self._past_use, engine = snapshot, past_use, installed.engine
        self._engine, self._trial_engine = _without_boost(engine), _without_boost(trial.engine)
        self._trial = trial
        self._assumed_nodes = snapshot.objects.nodes_with_spare_capacity() if trial else None
        self._namespace_selector = read_selector(installed.namespace_selector)
        self._surroundings = lru_cache(1)(self._read_surroundings)
        self._forecast = QuotaForecast(engine)
        self._surge_pods = cache(self._read_surge_pods)
        # Remarks, with the number of pods that each is about.
        self._notes: Counter[str] = Counter()
        self._audit = Audit(rules={rule.name: 0 for rule in engine.config.rules})

    def run(self, selector: str | None, progress: Progress) -> Audit:
        self._snapshot.visit_pods(self._add, selector, progress)
        for warning in (
            *(f"{note} ({counted(pods, 'pod')})" for note, pods in self._notes.items()),
            *self._trial.warnings,
            *self._forecast.warnings(),
            *self._snapshot.warnings(),
        ):
            self._audit.warn(warning)
        return self._audit

    def _read_surroundings(self, namespace: str) -> tuple[Surroundings, Surroundings]:
        """As they are, and as they would be in the trial."""
        actual = self._snapshot.surroundings(namespace)
        tried = self._trial.applied_to(actual, self._assumed_nodes)
        return actual, with_histories(tried, self._past_use)

    def _new_tally(self, namespace: str) -> NamespaceTally:
        if "namespaces" in self._snapshot.cluster.forbidden:
            return NamespaceTally("unknown")
        actual, tried = self._surroundings(namespace)
        if not self._namespace_selector.matches(tried.labels):
            return NamespaceTally("excluded")
        if not self._namespace_selector.matches(actual.labels):
            return NamespaceTally("off")
        selection = self._engine.selection(actual.labels, namespace=namespace)
        return NamespaceTally(selection.mode, float(selection.pod_wide.enforce_percent))

    def _add(self, manifest: Json) -> None:
        if Status(manifest).finished:
            return
        stored = StoredPod(unscheduled(manifest))
        pod, namespace = stored.pod, stored.metadata["namespace"]
        actual, tried = self._surroundings(namespace)
        if namespace not in self._audit.namespaces:
            self._audit.namespaces[namespace] = self._new_tally(namespace)
        within = self._audit.namespaces[namespace]

        left_out = within.mode == "excluded" or namespace in self._snapshot.unreadable
        outcome = Outcome("off", pod, pod) if left_out else _review(self._trial_engine, pod, tried)
        after, autoscalers = _stored(pod, outcome), autoscalers_of(pod, actual)
        if stored.applied and not all(each.is_known for each in autoscalers):
            # The webhook may see what this user cannot, so the pod is not said to grow back.
            after = pod
        tally = tally_of(stored, after, outcome.record, autoscalers)
        # Without a trial, a pod that would not change now cannot have been missed.
        if within.mode == "enforce" and not left_out and (tally.changing or self._trial):
            tally = tally._replace(missed=self._was_missed(pod, actual))
        self._audit.add(namespace, workload_of(self._engine.grouped(pod, actual)), tally)

        self._note_remarks(namespace, outcome)
        if misfit := stored.believed.misfit:
            self._notes[f"in {namespace}, a record counts as no saving: {misfit}"] += 1
        if stored.held is not pod and requests_of(pod) != tally.now:
            self._notes[f"in {namespace}, {_UNFINISHED_RESIZE}"] += 1
        if tally.changing:
            self._note_side_effects(tried, pod, after, outcome.record)

    def _note_side_effects(
        self, around: Surroundings, pod: Pod, after: Pod, record: Record
    ) -> None:
        if self._assumed_nodes and is_opportunistic(after):
            self._audit.warn(SPARE_ASSUMED)
        if around.quotas:
            surge = self._surge_pods(around.namespace, owner := owner_of(pod))
            self._forecast.add(around, Replicas(owner, pod, after, surge=surge))
        self._audit.custom_owners.update(_custom_owners(pod))
        for shift in shifts(pod, after, record, autoscalers_of(pod, around)):
            self._audit.warn(f"in {around.namespace}, {shift}")

    def _was_missed(self, pod: Pod, actual: Surroundings) -> bool:
        if RECORD_ANNOTATION in pod.annotations:
            return False
        key = actual.namespace, history_key(self._engine.grouped(pod, actual)).name
        # The API server writes every time in UTC and to the second, so they sort as text.
        is_newer = self._snapshot.histories_since.get(key, "") >= pod.metadata["creationTimestamp"]
        then = with_histories(actual, {key: NO_HISTORY} if is_newer else {})
        return is_resized(pod, _stored(pod, _review(self._engine, pod, then)))

    def _read_surge_pods(self, namespace: str, workload: Workload) -> int:
        kind, name = workload
        if kind not in SURGING_KINDS:
            return 0
        found = self._snapshot.cluster.get(SURGING_KINDS[kind], kind, namespace, name) or {}
        spec, status = found.get("spec") or {}, found.get("status") or {}
        replicas = spec.get("replicas") or status.get("desiredNumberScheduled") or 1
        return surge_pods(kind, spec, replicas)

    def _note_remarks(self, namespace: str, outcome: Outcome) -> None:
        for problem in outcome.problems:
            if problem.policy != StartupBoost.name:
                self._audit.warn(f"in {namespace}, {problem.message}")
        self._audit.tried_right_size |= RightSize.name in outcome.record.memos
        self._notes.update(f"in {namespace}, {note}" for note in outcome.notes)
        for rule in outcome.rules:
            self._audit.rules[rule] += 1
        reasons = [f"{w.policy}: {w.why}" for w in outcome.record.withheld if w.warn]
        # The webhook gives no warning for a missing history, but here it explains a saving of 0.
        if why := why_not_right_sized(outcome):
            self._audit.lacks_histories |= why == NO_HISTORY.problem
            reasons.append(f"{RightSize.name}: {why}")
        self._audit.withheld.update(dict.fromkeys(reasons, 1))


def _without_boost(engine: Engine) -> Engine:
    """A boost ends once its pod is ready, so it is not part of what the pod keeps."""
    unavailable = engine.config.unavailable | {StartupBoost.name}
    return Engine(engine.registry, engine.config.model_copy(update={"unavailable": unavailable}))


def _review(engine: Engine, pod: Pod, surroundings: Surroundings) -> Outcome:
    return engine.review_pod(pod, without_charge_of(pod, surroundings))


def _stored(pod: Pod, outcome: Outcome) -> Pod:
    return outcome.sized if outcome.mode == "enforce" else pod


def _custom_owners(pod: Pod) -> Iterator[str]:
    """Such as `StrimziPodSet.core.strimzi.io`. The groups of built-in controllers have no dot."""
    for owner in pod.metadata.get("ownerReferences") or ():
        if owner.get("controller") and "." in (group := owner["apiVersion"].rpartition("/")[0]):
            yield f"{owner['kind']}.{group}"
