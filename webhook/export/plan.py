"""From a survey to what an export holds for each workload."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from policies.core.apiserver.quotas import Allowance
from policies.core.apiserver.surroundings import Surroundings
from policies.core.guard.admission import AdmissionCheck
from policies.core.guard.tied import is_tied_to_a_node
from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Pod
from policies.core.model.resources import Field
from policies.core.model.workload import Workload, owner_of
from policies.core.settings.pod_settings import Resolver
from webhook.accounting.arguments import Grouping
from webhook.accounting.footprint import requests_of
from webhook.accounting.report import Group
from webhook.export.owners import Owners, TemplateOwner, UnpatchableError
from webhook.export.sizes import (
    Size,
    as_templated,
    max_cut_floors,
    proposed,
    request_fields,
    settled,
)
from webhook.preview.histories import need_of, used_of
from webhook.preview.survey import Survey
from webhook.preview.surveyed import SurveyedPod
from webhook.running.fitting import without_charge_of


class ExportedRequest(NamedTuple):
    field: Field
    old: int | None
    new: int | None
    # The peak of memory, or the 95th percentile of CPU, and the days or runs that it is of.
    used: int | None
    measured: int
    by_the_day: bool
    why: str

    @property
    def changes(self) -> bool:
        return self.new != self.old


class ExportedWorkload(NamedTuple):
    namespace: str
    owner: Workload
    requests: list[ExportedRequest]
    # The names in its template, in their order, under `initContainers` and `containers`.
    containers: Mapping[str, list[str]] = {}
    uid: str = ""
    # Why it gets no patch, if it cannot have one.
    left_out: str | None = None

    def is_injected(self, request: ExportedRequest) -> bool:
        names = self.containers.values()
        return bool(names) and all(request.field.container not in each for each in names)

    @property
    def patched(self) -> list[ExportedRequest]:
        changed = (each for each in self.requests if each.changes and not self.is_injected(each))
        return [] if self.left_out else list(changed)


def plan_export(survey: Survey, grouping: Grouping) -> dict[Group, list[ExportedWorkload]]:
    """Raises ApiError."""
    groups = defaultdict[Group, list[ExportedWorkload]](list)
    # Of one namespace at a time, the newest pod of each owner.
    newest: dict[Workload, SurveyedPod] = {}

    def finish_namespace() -> None:
        planner = None
        for _, found in sorted(newest.items()):
            planner = planner or _Planner(survey, found.around)
            groups[found.group(grouping)].append(planner.plan(found))
        newest.clear()

    def add(found: SurveyedPod) -> None:
        if newest and next(iter(newest.values())).namespace != found.namespace:
            finish_namespace()
        if found.outcome.mode != "off":
            owner = owner_of(found.stored.pod)
            newest[owner] = max(newest.get(owner, found), found, key=_created)

    survey.visit(add)
    finish_namespace()
    return dict(sorted(groups.items()))


def _created(found: SurveyedPod) -> float:
    return found.stored.status.created_at


class _Planner:
    """For the workloads of one namespace, which share its quotas."""

    def __init__(self, survey: Survey, around: Surroundings) -> None:
        self._survey, self._around = survey, around
        self._owners = Owners(survey.snapshot.cluster, around.namespace)
        self._resolver = Resolver(survey.trial.engine.registry, survey.trial.engine.config)
        # What the raises so far take of each quota. Cuts free nothing, as they may be merged later.
        self._taken = Counter[tuple[str, Allowance]]()

    def plan(self, found: SurveyedPod) -> ExportedWorkload:
        namespace, workload = self._around.namespace, owner_of(found.stored.pod)
        try:
            if unknown := next((each for each in found.autoscalers if not each.is_known), None):
                why = f"{unknown.kind}s could not be listed, and one may depend on its requests"
                return ExportedWorkload(namespace, workload, [], left_out=why)
            owner = self._owners.find(workload)
            written = as_templated(found.outcome.written, owner.template)
            sizes = self._sizes(found, written, workload.kind, owner)
        except (UnpatchableError, UnreadableError) as error:
            requests = _requests(found, found.outcome.written, {})
            return ExportedWorkload(namespace, workload, list(requests), left_out=str(error))
        lists = {
            key: owner.template.spec.get(key) or () for key in ("initContainers", "containers")
        }
        containers = {key: [each["name"] for each in listed] for key, listed in lists.items()}
        return ExportedWorkload(
            namespace, workload, [*_requests(found, written, sizes)], containers, owner.uid
        )

    def _sizes(
        self, found: SurveyedPod, written: Pod, kind: str, owner: TemplateOwner
    ) -> dict[Field, Size]:
        """Of the containers in the template. Raises UnpatchableError."""
        around = self._around
        fields = [f for f in request_fields(written) if f.container in owner.template.by_name]
        settings = self._resolver.for_pod(written, around.labels, around.namespace)
        highest = partial(self._owners.highest_requests, kind, owner)
        review = partial(self._survey.review, around=around)
        sizes = settled(written, fields, review, max_cut_floors(written, settings, highest))
        after = _resized(written, sizes)
        if why := _outgrows_its_node(written, after) or self._take_quota(written, after, owner):
            for field, size in sizes.items():
                if (size.amount or 0) > (written.amount(field) or 0):
                    sizes[field] = Size(written.amount(field), f"{size.why}, but {why}")
        # The engine judged the requests together with limits that other policies may have changed.
        check = AdmissionCheck(written, without_charge_of(found.stored.pod, around))
        if refused := check.new_refusals(_resized(written, sizes)):
            raise UnpatchableError(f"its pods would be refused, as {refused[0].why}")
        return sizes

    def _take_quota(self, before: Pod, after: Pod, owner: TemplateOwner) -> str | None:
        """Or say why the raised pods and their rollout would not fit."""
        taken = Counter[tuple[str, Allowance]]()
        for quota in self._around.quotas:
            old = quota.charges(before)
            for allowance, new in quota.charges(after).items():
                if (rise := (new - old.get(allowance, 0)) * owner.replicas) > 0:
                    taken[key := (quota.name, allowance)] = rise
                    if (
                        allowance.used + self._taken[key] + rise + new * owner.surge
                        > allowance.hard
                    ):
                        return (
                            f"ResourceQuota {quota.name} has no room to raise it in every replica"
                        )
        self._taken += taken
        return None


def _outgrows_its_node(before: Pod, after: Pod) -> str | None:
    """The engine may have paid for a raise with a cut that no patch holds."""
    if is_tied_to_a_node(before) and not requests_of(before).covers(requests_of(after)):
        return "the pod is tied to one node, which may have no room for more"
    return None


def _resized(pod: Pod, sizes: Mapping[Field, Size]) -> Pod:
    return pod.resized({field: size.amount for field, size in sizes.items()})


def _requests(
    found: SurveyedPod, written: Pod, sizes: Mapping[Field, Size]
) -> Iterator[ExportedRequest]:
    """A request that no patch can hold is given with the size that the webhook would set."""
    for field in request_fields(written):
        new, why = sizes.get(field) or proposed(written, found.outcome, field)
        # It is what the running pod was written with that has been measured.
        subject, need = need_of(found.learned, found.outcome.written, field)
        old, used = written.amount(field), used_of(need, field.resource)
        yield ExportedRequest(field, old, new, used, need.measured, subject.service, why)
