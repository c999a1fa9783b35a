"""Each running pod of a cluster, put through the webhook's engine as if it were created again.

`audit`, `report` and `export` take all their figures from here, so they cannot disagree.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine, Outcome
from policies.core.guard.owners import autoscalers_of
from policies.core.model.pod import Json, Pod
from policies.core.model.selectors import read_selector
from policies.core.record.annotation import RECORD_ANNOTATION
from policies.core.stored.pod import StoredPod
from policies.core.stored.status import Status
from policies.core.systems import workload_of
from policies.core.text import counted
from policies.right_size.learned import NO_HISTORY, history_key
from policies.startup_boost import StartupBoost
from webhook.accounting.footprint import requests_of
from webhook.cluster.prometheus import Prometheus
from webhook.cluster.snapshot import Snapshot
from webhook.preview.histories import with_histories
from webhook.preview.installed import Installed
from webhook.preview.sizes import is_resized, unscheduled
from webhook.preview.surveyed import NamespaceState, SurveyedPod
from webhook.preview.tally import tally_of
from webhook.preview.trial import Trial
from webhook.preview.usage import Usage
from webhook.running.fitting import without_charge_of
from webhook.running.target import Target, is_resizable_service, target_of
from webhook.runtime.progress import Progress

_UNFINISHED_RESIZE = "a resize is refused or unfinished, so what the node still holds is counted"


class Survey:
    """Reads pods page by page and keeps none. Raises UserError if a server cannot be used."""

    def __init__(
        self,
        snapshot: Snapshot,
        selector: str | None,
        installed: Installed,
        trial: Trial,
        prometheus: Prometheus | None,
        progress: Progress,
    ) -> None:
        self.snapshot, self.selector = snapshot, selector
        self.installed, self.trial = installed, trial
        self.usage = Usage(snapshot, trial)
        self.usage.read_past(prometheus, selector, progress)
        # The nodes as they would be with spare capacity, if the trial has to assume that.
        self.assumed_nodes = snapshot.objects.nodes_with_spare_capacity() if trial else None
        self._progress = progress
        self._engine, self._trial_engine = map(_without_boost, (installed.engine, trial.engine))
        self._namespace_selector = read_selector(installed.namespace_selector)
        # Pods come namespace by namespace.
        self._namespace = lru_cache(1)(self._read_namespace)
        # Remarks, with the number of pods that each is about. 0 is for a remark on settings.
        self._notes: Counter[str] = Counter()

    def visit(self, visit: Callable[[SurveyedPod], None]) -> None:
        """Hand over each running or pending pod, namespace by namespace."""

        def survey(manifest: Json) -> None:
            if not Status(manifest).finished:
                visit(found := self._survey(manifest))
                self._note_remarks(found)

        self._notes.clear()
        self.snapshot.visit_pods(survey, self.selector, self._progress)

    def warnings(self) -> list[str]:
        """After `visit`, all that makes the figures less than whole."""
        notes = (f"{note} ({counted(n, 'pod')})" if n else note for note, n in self._notes.items())
        doubts = filter(None, [self.installed.doubt])
        others = *self.trial.warnings, *self.snapshot.warnings(), *self.usage.warnings(), *doubts
        return [*notes, *others]

    def review(self, pod: Pod, around: Surroundings) -> Outcome:
        """What the trial makes of a pod. `around` is that of a surveyed pod."""
        is_tried = self.trial.is_for(self.snapshot.surroundings(around.namespace))
        return _review(self._trial_engine if is_tried else self._engine, pod, around)

    def target(self, found: SurveyedPod) -> Target:
        """What the resize job would make of the pod in the trial, given time and room."""
        is_left_out = found.namespace.mode == "excluded"
        if is_left_out or found.namespace.name in self.snapshot.unreadable:
            return Target()
        if not is_resizable_service(found.stored):
            return Target()
        is_tried = self.trial.is_for(self.snapshot.surroundings(found.namespace.name))
        return target_of(
            found.stored, self._trial_engine if is_tried else self._engine, found.around
        )

    def _read_namespace(self, name: str) -> tuple[NamespaceState, Surroundings]:
        """As it is, and as it would be in the trial."""
        actual = self.snapshot.surroundings(name)
        tried = with_histories(self.trial.applied_to(actual, self.assumed_nodes), self.usage.past)
        if "namespaces" in self.snapshot.cluster.forbidden:
            return NamespaceState(name, "unknown"), tried
        if not self._namespace_selector.matches(tried.labels):
            return NamespaceState(name, "excluded"), tried
        if not self._namespace_selector.matches(actual.labels):
            return NamespaceState(name, "off"), tried
        selection = self._engine.selection(actual.labels, namespace=name)
        percent = float(selection.pod_wide.enforce_percent)
        return NamespaceState(name, selection.mode, percent), tried

    def _survey(self, manifest: Json) -> SurveyedPod:
        stored = StoredPod(unscheduled(manifest))
        pod, name = stored.pod, stored.metadata["namespace"]
        actual, (namespace, tried) = self.snapshot.surroundings(name), self._namespace(name)
        left_out = namespace.mode == "excluded" or name in self.snapshot.unreadable
        outcome = Outcome("off", pod, pod) if left_out else self.review(pod, tried)
        after, autoscalers = _admitted(pod, outcome), autoscalers_of(pod, actual)
        if stored.applied and not all(each.is_known for each in autoscalers):
            # The webhook may see what this user cannot, so the pod is not said to grow back.
            after = pod
        grouped = self._engine.grouped(pod, actual)
        learned = self.usage.look_up(grouped, tried, outcome)
        tally = tally_of(stored, after, outcome.record, autoscalers, learned)
        # Without a trial, a pod that would not change now cannot have been missed.
        if namespace.mode == "enforce" and not left_out and (tally.changing or self.trial):
            tally = tally._replace(missed=self._was_missed(pod, actual))
        return SurveyedPod(
            stored=stored,
            node=manifest["spec"].get("nodeName"),
            namespace=namespace,
            workload=workload_of(grouped),
            around=tried,
            outcome=outcome,
            after=after,
            autoscalers=autoscalers,
            tally=tally,
            learned=learned,
        )

    def _was_missed(self, pod: Pod, actual: Surroundings) -> bool:
        if RECORD_ANNOTATION in pod.annotations:
            return False
        key = actual.namespace, history_key(self._engine.grouped(pod, actual)).name
        # The API server writes every time in UTC and to the second, so they sort as text.
        is_newer = self.snapshot.histories_since.get(key, "") >= pod.metadata["creationTimestamp"]
        then = with_histories(actual, {key: NO_HISTORY} if is_newer else {})
        return is_resized(pod, _admitted(pod, _review(self._engine, pod, then)))

    def _note_remarks(self, found: SurveyedPod) -> None:
        stored, where = found.stored, f"in {found.namespace.name}"
        for problem in found.outcome.problems:
            if problem.policy != StartupBoost.name:
                self._notes[f"{where}, {problem.message}"] = 0
        self._notes.update(f"{where}, {note}" for note in found.outcome.notes)
        if misfit := stored.believed.misfit:
            self._notes[f"{where}, a record counts as no saving: {misfit}"] += 1
        if stored.held is not stored.pod and requests_of(stored.pod) != found.tally.now:
            self._notes[f"{where}, {_UNFINISHED_RESIZE}"] += 1


def _without_boost(engine: Engine) -> Engine:
    """A boost ends once its pod is ready, so it is not part of what the pod keeps."""
    unavailable = engine.config.unavailable | {StartupBoost.name}
    return Engine(engine.registry, engine.config.model_copy(update={"unavailable": unavailable}))


def _review(engine: Engine, pod: Pod, surroundings: Surroundings) -> Outcome:
    return engine.review_pod(pod, without_charge_of(pod, surroundings))


def _admitted(pod: Pod, outcome: Outcome) -> Pod:
    return outcome.sized if outcome.mode == "enforce" else pod
