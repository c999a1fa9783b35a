"""The sums of a survey, with what podfit would withhold and what its changes would lead to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from policies.core.guard.operators import unknown_owner, why_left_to
from policies.core.model.pod import Json
from policies.core.model.spare import is_opportunistic
from policies.core.model.workload import Workload, is_service, owner_of
from policies.core.stored.owner import Owner
from policies.right_size import RightSize
from policies.right_size.learned import NO_HISTORY
from webhook.accounting.arguments import Grouping
from webhook.accounting.report import Group
from webhook.preview.autoscalers import shifts
from webhook.preview.histories import why_not_right_sized
from webhook.preview.quotas import QuotaForecast, Replicas
from webhook.preview.surge import SURGING_KINDS, surge_pods
from webhook.preview.survey import Survey
from webhook.preview.surveyed import NamespaceState, Request, SurveyedPod
from webhook.preview.tally import Tally
from webhook.preview.trial import SPARE_ASSUMED

T = TypeVar("T")
# How right-size says that a request is right already, which withholds nothing.
_FITS = "the request stays"
_ROLLED_BACK = (
    "its workload is rolled back to its written requests after harm; "
    "`kubectl get usagehistories -A` says what happened"
)


@dataclass
class WorkloadAudit:
    total: Tally = field(default_factory=Tally)
    # CPU and memory, with the number of pods that have them. Replicas differ during a rollout.
    containers: Counter[tuple[Request, Request]] = field(default_factory=Counter)


@dataclass
class NamespaceAudit:
    state: NamespaceState
    total: Tally = field(default_factory=Tally)
    workloads: dict[Workload, WorkloadAudit] = field(
        default_factory=lambda: defaultdict(WorkloadAudit)
    )


@dataclass
class Audit:
    grouping: Grouping
    namespaces: dict[str, NamespaceAudit] = field(default_factory=dict)
    groups: dict[Group, Tally] = field(default_factory=lambda: defaultdict(Tally))
    total: Tally = field(default_factory=Tally)
    # By cause, the number of pods in each namespace and workload.
    withheld: dict[str, Counter[tuple[str, Workload]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    # The kinds of custom resource whose own pods would change if a rule named them.
    custom_owners: Counter[str] = field(default_factory=Counter)
    # The pods that the resize job would change as they run, and by cause those that it could not.
    in_place: int = 0
    awaiting_restart: Counter[str] = field(default_factory=Counter)
    # By name, in the order of the config, how many pods each rule matches.
    rules: dict[str, int] = field(default_factory=dict)
    # Where the measurements came from, and whether right-size found none at all.
    sources: str | None = None
    is_unmeasured: bool = False
    # An ordered set.
    warnings: dict[str, None] = field(default_factory=dict)
    # Those of the warnings that are about an autoscaler, with their namespace and workload.
    shifts: dict[str, tuple[str, str]] = field(default_factory=dict)

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def ranked(self, rows: Iterable[T], tally_of: Callable[[T], Tally]) -> list[T]:
        """By their share of whichever resource they have most of, now or afterwards."""
        whole = self.total.now.at_least(self.total.after)

        def shares(row: T) -> list[float]:
            own = tally_of(row).now.at_least(tally_of(row).after)
            return sorted(-part / (all_ or 1) for part, all_ in zip(own, whole, strict=True))

        return sorted(rows, key=shares)

    def ranked_groups(self) -> list[tuple[Group, Tally]]:
        return self.ranked(sorted(self.groups.items()), lambda row: row[1])

    def commonest_withheld(self) -> list[tuple[str, Counter[tuple[str, Workload]]]]:
        return sorted(self.withheld.items(), key=lambda row: -row[1].total())


def audit_of(survey: Survey, grouping: Grouping) -> Audit:
    """Raises ApiError."""
    return _Auditor(survey, grouping).run()


class _Auditor:
    def __init__(self, survey: Survey, grouping: Grouping) -> None:
        self._survey, engine = survey, survey.installed.engine
        self._forecast = QuotaForecast(engine)
        # Pods come namespace by namespace, so it is enough to keep these for one.
        self._surges = lru_cache(len(SURGING_KINDS))(self._list_surges)
        self._audit = Audit(grouping, rules={rule.name: 0 for rule in engine.config.rules})

    def run(self) -> Audit:
        audit, usage = self._audit, self._survey.usage
        self._survey.visit(self._add)
        audit.sources, audit.is_unmeasured = usage.sources(), usage.is_lacking
        if usage.is_lacking:
            # The warning says so once, with what to do.
            audit.withheld.pop(f"{RightSize.name}: {NO_HISTORY.problem}", None)
        for warning in (*self._forecast.warnings(), *self._survey.warnings()):
            audit.warn(warning)
        return audit

    def _add(self, found: SurveyedPod) -> None:
        audit, name, tally = self._audit, found.namespace.name, found.tally
        within = audit.namespaces.setdefault(name, NamespaceAudit(found.namespace))
        workload, group = within.workloads[found.workload], found.group(audit.grouping)
        for sums in (audit, within, workload):
            sums.total = sums.total.plus(tally)
        audit.groups[group] = audit.groups[group].plus(tally)
        requests = list(found.requests())
        workload.containers.update(zip(requests[::2], requests[1::2], strict=True))
        for rule in found.outcome.rules:
            audit.rules[rule] += 1
        for cause in dict.fromkeys(_causes(found)):
            audit.withheld[cause][name, found.workload] += 1
        audit.custom_owners.update(_owners_left_to(found))
        if tally.changing:
            self._note_side_effects(found)
            target = self._survey.target(found)
            audit.in_place += any(each.is_worth_a_resize for each in target.aims)
            audit.awaiting_restart.update(filter(None, [target.waits]))

    def _note_side_effects(self, found: SurveyedPod) -> None:
        around, pod, after = found.around, found.stored.pod, found.after
        if self._survey.assumed_nodes and is_opportunistic(after):
            self._audit.warn(SPARE_ASSUMED)
        if around.quotas:
            owner = owner_of(pod)
            surges = (
                self._surges(around.namespace, owner.kind) if owner.kind in SURGING_KINDS else {}
            )
            self._forecast.add(around, Replicas(owner, pod, after, surge=surges.get(owner.name, 0)))
        for shift in shifts(pod, after, found.outcome.record, found.autoscalers):
            self._audit.warn(warning := f"in {around.namespace}, {shift}")
            self._audit.shifts[warning] = around.namespace, found.workload.name

    def _list_surges(self, namespace: str, kind: str) -> dict[str, int]:
        owners = self._survey.snapshot.cluster.of_kind(SURGING_KINDS[kind], kind, namespace)
        return {each["metadata"]["name"]: _surge(kind, each) for each in owners}


def _surge(kind: str, owner: Json) -> int:
    spec, status = owner.get("spec") or {}, owner.get("status") or {}
    return surge_pods(kind, spec, spec.get("replicas") or status.get("desiredNumberScheduled") or 1)


def _causes(found: SurveyedPod) -> Iterator[str]:
    """Without the names of autoscalers, so that workloads with one cause are told of together."""
    causes = [f"{each.policy}: {each.why}" for each in found.outcome.record.withheld if each.warn]
    # The webhook does not warn of a roll-back or a missing history, which explain a saving of 0.
    is_on = RightSize.name in found.outcome.record.memos
    if is_on and found.learned.latest_harm(service=is_service(found.after)):
        causes.append(f"{RightSize.name}: {_ROLLED_BACK}")
    elif (why := why_not_right_sized(found.outcome)) and not why.startswith(_FITS):
        causes.append(f"{RightSize.name}: {why}")
    for cause in causes:
        for each in found.autoscalers:
            cause = cause.replace(f"{each.kind} {each.name} ", f"a {each.kind} ")  # noqa: PLW2901
        yield cause


def _owners_left_to(found: SurveyedPod) -> Iterator[str]:
    """Such as `StrimziPodSet.core.strimzi.io`, if the pod would change once a rule names that."""
    kind, owner = unknown_owner(found.stored.pod), Owner.of(found.stored.metadata)
    withheld = found.outcome.record.withheld
    if kind and owner and any(each.why == why_left_to(kind) for each in withheld):
        yield f"{kind}.{owner.api_version.rpartition('/')[0]}"
