"""Explaining every workload of the input, and what shows only over all of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine
from policies.core.guard.owners import autoscalers_of
from policies.core.model.parsing import UnreadableError
from policies.core.model.spare import is_opportunistic
from policies.core.model.workload import is_service
from policies.core.systems.tekton import TASK_RUN
from policies.core.text import shortened
from policies.right_size import RightSize
from policies.right_size.learned import NO_HISTORY
from webhook.preview.histories import Histories, why_not_right_sized, with_histories
from webhook.preview.manifests.explanation import Explanation, explain_workload
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.tekton.pod import DEFAULTS_ASSUMED
from webhook.preview.manifests.workloads import Workloads
from webhook.preview.quotas import QuotaForecast, Replicas
from webhook.preview.surge import surge_pods
from webhook.preview.trial import SPARE_ASSUMED, Trial

if TYPE_CHECKING:
    from webhook.cluster.prometheus import Prometheus
    from webhook.preview.manifests.live import Live


@dataclass
class Preview:
    inputs: Inputs
    # With the settings that are tried.
    engine: Engine
    # How many objects are counted under another one, as a ReplicaSet is under its Deployment.
    left_out: int
    explanations: list[Explanation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The Prometheus that sizes were taken from, if any.
    sources: str | None = None

    @property
    def changed(self) -> bool:
        return any(each.changed for each in self.explanations)


def explain_all(
    inputs: Inputs,
    engine: Engine,
    trial: Trial,
    live: "Live | None",
    prometheus: "Prometheus | None" = None,
) -> Preview:
    """Workloads that turn out to be unreadable are added to the errors of `inputs`."""
    assumed_nodes = inputs.objects.nodes_with_spare_capacity() if trial else None

    @cache
    def surroundings_of(namespace: str) -> Surroundings:
        tried = trial.applied_to(inputs.objects.around(namespace), assumed_nodes)
        return replace(tried, kubernetes_version=live.cluster.version) if live else tried

    workloads = Workloads(inputs, live.cluster.get if live else None)
    report = Preview(inputs, trial.engine, workloads.left_out)
    forecast = QuotaForecast(engine)
    past: Histories = {}
    if prometheus or live:
        # Its clients take longer to import than most inputs take to explain.
        from webhook.preview.manifests.past import PastOfInput

        reader = PastOfInput(inputs, trial, surroundings_of)
        past = reader.read(workloads.templates, prometheus, live.cluster.api if live else None)
        report.sources, report.warnings = reader.sources, reader.warnings
    for template in workloads.templates:
        given = template.given
        around = with_histories(surroundings_of(given.namespace), past)
        workload = live.with_running_pods(template) if live else template
        if workload.task_run:
            own_run = {TASK_RUN: lambda *_, run=workload.task_run: run}
            around = replace(around, providers={**around.providers, **own_run})
        known = bool(trial) or given.namespace in inputs.objects.labels
        try:
            found = explain_workload(workload, around, inputs, trial.engine, settings_known=known)
        except UnreadableError as error:
            inputs.reject(given, error)
            continue
        if live:
            found.warnings += live.why_not_enforced(found, engine)
        report.explanations.append(found)
        labels = inputs.objects.labels.get(given.namespace, {})
        in_force = not trial and engine.selection(labels, None, given.namespace).mode == "enforce"
        forecast.add(around, _replicas(found, settings_in_force=in_force))
    report.warnings = [
        *report.warnings,
        *inputs.warnings,
        *trial.warnings,
        *(live.warnings() if live else _unseen_namespaces(report, trial)),
        *dict.fromkeys(_assumptions(report, bool(live or prometheus), bool(assumed_nodes))),
        *(() if live else _unseen_autoscalers(report)),
        *_repeats(report),
        *forecast.warnings(),
    ]
    return report


def _replicas(found: Explanation, *, settings_in_force: bool) -> Replicas:
    given, pods, running = found.workload.given, found.replicas, found.workload.running
    surge = surge_pods(given.kind, given.manifest.get("spec") or {}, pods)
    if settings_in_force and given.kind != "Pod":
        # The running pods have the new sizes already, though their template does not show it.
        pods, running = max(pods - running, 0), 0
    return Replicas(found.workload.maker, found.before, found.after, pods, running, surge)


def _unseen_namespaces(report: Preview, trial: Trial) -> Iterator[str]:
    """Said of objects from a cluster, and where "no change" would otherwise be an all-clear."""
    unseen = set()
    for each in report.explanations:
        given = each.workload.given
        is_dump = any(map(given.metadata.get, ("uid", "resourceVersion", "creationTimestamp")))
        if is_dump or (given.metadata.get("namespace") and not trial and not each.changed):
            unseen.add(given.namespace)
    unseen.difference_update(report.inputs.objects.labels)
    if unseen:
        names = shortened(", ".join(sorted(unseen)), 200)
        yield (
            f"podfit has not seen the labels of the namespace{'s' * (len(unseen) > 1)} {names}, "
            "so pods there may be sized differently; add the Namespace to the input, or use --live"
        )


def _unseen_autoscalers(report: Preview) -> Iterator[str]:
    """A measured size is one that people copy into a manifest."""
    if any(
        is_service(each.before)
        and any(change.policy == RightSize.name for change in each.record.changes)
        and not autoscalers_of(each.before, each.surroundings)
        for each in report.explanations
    ):
        yield (
            "podfit sees only the autoscalers in the input, and an HPA would answer a lower "
            "request with more replicas; if there is another, add it to the input, or use --live"
        )


def _assumptions(report: Preview, looks_elsewhere: bool, assumes_spare: bool) -> Iterator[str]:
    for each in report.explanations:
        around = each.surroundings
        if not looks_elsewhere and why_not_right_sized(each.outcome) == NO_HISTORY.problem:
            yield (
                "right-size sees only the usage histories in the input; add the output of "
                "`kubectl get usagehistories -o yaml`, or use --live or --prometheus"
            )
        if assumes_spare and each.changed and is_opportunistic(each.after):
            yield SPARE_ASSUMED
        # Init containers are too small to matter, unless something depends on their having a size.
        matters = around.limit_ranges or around.quotas or each.before.qos_class == "Guaranteed"
        if matters and each.workload.task_run and report.inputs.tekton_defaults is None:
            yield DEFAULTS_ASSUMED


def _repeats(report: Preview) -> Iterator[str]:
    """A cluster would hold only one copy, as of a base and its overlay in one directory."""
    counts = Counter(
        (each.given.kind, each.given.namespace, each.name)
        for each in (explanation.workload for explanation in report.explanations)
        if each.given.metadata.get("name")
    )
    for (kind, namespace, name), count in counts.items():
        if count > 1:
            yield f"{kind} {namespace}/{name} is in the input {count} times, and totals count each"
