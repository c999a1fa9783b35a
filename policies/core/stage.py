"""One policy's turn: it proposes, the guard decides, and the difference is written down."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from policies.core.guard import Fit, Guard
from policies.core.plan import Plan, PlanError, Proposal, Proposed, contents
from policies.core.pod import Pod, QosClass
from policies.core.policy import SKIP_REASON, Context, Policy
from policies.core.quantity import LARGEST_EXACT, format_quantity
from policies.core.record import PRIORITY_FIELD, Change, PriorityChange, Withheld
from policies.core.resources import SIDES, Field, is_extended


@dataclass
class Stage:
    policy: Policy
    pod: Pod
    changes: list[Change] = field(default_factory=list)
    priority_change: PriorityChange | None = None
    withheld: list[Withheld] = field(default_factory=list)
    memo: Mapping[str, str] = field(default_factory=dict)
    failure: BaseException | None = None

    @property
    def changed(self) -> bool:
        return bool(self.changes or self.priority_change)


class _PolicyFailedError(Exception):
    """Caused by whatever the policy raised."""


def run_stage(policy: Policy, pod: Pod, context: Context) -> Stage:
    try:
        return _run(policy, pod, context)
    except _PolicyFailedError as failed:
        error = failed.__cause__
        # Other exceptions may quote the pod's env, which must stay out of records and logs.
        cause = str(error) if isinstance(error, PlanError) else type(error).__name__
        withheld = Withheld(policy.name, f"the policy failed: {cause}")
        return Stage(policy, pod, withheld=[withheld], failure=error)


def _run(policy: Policy, pod: Pod, context: Context) -> Stage:
    proposed = _ask(policy, pod, context, Plan(pod))
    stage = Stage(policy, pod)
    stage.withheld = [Withheld(policy.name, *hold) for hold in proposed.holds]
    if proposed.proposals or proposed.priority_class:
        guard = Guard(pod, context.surroundings, _class_to_keep(policy, pod, context))
        if policy.all_or_nothing or proposed.priority_class:
            _apply_whole(stage, proposed, guard, context)
        else:
            _apply_what_fits(stage, proposed.proposals, guard, context)
        stage.memo = proposed.memo if stage.changed else {}
    return stage


def _ask(policy: Policy, pod: Pod, context: Context, plan: Plan) -> Proposed:
    try:
        _propose(policy, pod, context, plan)
    except (Exception, SystemExit) as error:
        raise _PolicyFailedError from error
    return contents(plan)


def _propose(policy: Policy, pod: Pod, context: Context, plan: Plan) -> None:
    propose: Callable[[Pod, Context, Plan], object] = policy.propose
    if type(policy).__module__.startswith("policies."):
        propose(pod, context, plan)
        return
    # The patch is made against the pod's JSON, so a plugin that edits it must edit a copy.
    own = replace(context, written=context.written.detached())
    if not isinstance(propose(pod.detached(), own, plan), int | None):
        raise PlanError("`propose` must write into the plan, and return nothing")
    context.asked_for_task_run |= own.asked_for_task_run


def _class_to_keep(policy: Policy, pod: Pod, context: Context) -> QosClass | None:
    if policy.qos == "preserve":
        return context.surroundings.qos_class(pod)
    return "Guaranteed" if policy.qos == "protect" and context.stays_guaranteed else None


def _apply_what_fits(
    stage: Stage, proposals: Mapping[Field, Proposal], guard: Guard, context: Context
) -> None:
    allowed, exempt = _screened(stage, proposals, context)
    fit = guard.fit({each: proposal.amount for each, proposal in allowed.items()})
    cut = {each: fit.pod.amount(each) for each in fit.obstacles if each.side == "limits"}
    if cut:
        # The policy may have derived requests from limits that it is not getting.
        again = _ask(stage.policy, stage.pod, context, Plan(stage.pod, cut)).proposals
        if again != proposals:
            allowed, exempt = _screened(stage, again, context)
            refit = guard.fit({f: cut.get(f, proposal.amount) for f, proposal in allowed.items()})
            fit = Fit(refit.pod, fit.obstacles | refit.obstacles)
    stage.withheld += exempt
    _write_down(stage, allowed, fit)


def _screened(
    stage: Stage, proposals: Mapping[Field, Proposal], context: Context
) -> tuple[dict[Field, Proposal], list[Withheld]]:
    """What is put to the guard, and what is not."""
    exempt = _exemptions(stage, proposals, context)
    allowed = {each: proposal for each, proposal in proposals.items() if each not in exempt}
    return allowed | _explicit_requests(stage.pod, allowed), list(exempt.values())


def _apply_whole(stage: Stage, proposed: Proposed, guard: Guard, context: Context) -> None:
    name, before = stage.policy.name, stage.pod
    if exempt := _exemptions(stage, proposed.proposals, context):
        stage.withheld.append(next(iter(exempt.values()))._replace(field=None))
        return
    class_name, why = proposed.priority_class or ("", "")
    priority = context.surroundings.priority(class_name) if class_name else before.priority
    if priority is None:
        cause = f"there is no PriorityClass {class_name}"
        stage.withheld.append(Withheld(name, cause, PRIORITY_FIELD))
        return
    proposals = proposed.proposals | _explicit_requests(before, proposed.proposals)
    wanted = {field: proposal.amount for field, proposal in proposals.items()}
    after = replace(before.resized(wanted), priority=priority)
    if refused := guard.refusals(after):
        stage.withheld.append(Withheld(name, refused[0].why))
        return
    _write_down(stage, proposals, Fit(after, {}))
    if priority.class_name != before.priority.class_name:
        stage.priority_change = PriorityChange(before.priority.class_name, class_name, name, why)


def _exemptions(
    stage: Stage, proposals: Mapping[Field, Proposal], context: Context
) -> dict[Field, Withheld]:
    """The proposals that are not even put to the guard."""
    outsized = {
        resource
        for holder in stage.pod.by_name.values()
        for values in (holder.requests, holder.limits)
        for resource, amount in values.items()
        if amount > LARGEST_EXACT
    } | {f.resource for f, proposal in proposals.items() if (proposal.amount or 0) > LARGEST_EXACT}
    exempt = {}
    for each in proposals:
        if each.container in context.skipped:
            why, warn = SKIP_REASON, False
        elif each.resource in outsized:
            why, warn = "an amount is too large for the API server to compare exactly", True
        elif context.surroundings.limit_ranges and _awaits_default(each, context):
            why, warn = "a LimitRange has yet to fill in its default", False
        else:
            continue
        exempt[each] = Withheld(stage.policy.name, why, each.path, each.container, warn)
    return exempt


def _awaits_default(field: Field, context: Context) -> bool:
    """True of a container that a webhook has just added. A second call finds it filled in."""
    container = context.written.by_name[field.container]
    return any(
        field.resource not in container.side(side)
        and context.surroundings.defaults(side, field.resource)
        for side in SIDES
    )


def _explicit_requests(pod: Pod, proposals: Mapping[Field, Proposal]) -> dict[Field, Proposal]:
    """A request for each new limit that has none, since defaulting would copy the limit."""
    added = {}
    for (name, side, resource), (amount, why) in proposals.items():
        request = Field(name, "requests", resource)
        if side == "limits" and amount is not None and request not in proposals:
            if is_extended(resource):
                added[request] = Proposal(amount, why)
            elif pod.amount(request) is None:
                added[request] = Proposal(0, "without it the new limit would be the request too")
    return added


def _write_down(stage: Stage, proposals: Mapping[Field, Proposal], fit: Fit) -> None:
    name = stage.policy.name
    for each, (wanted, why) in proposals.items():
        old, new = stage.pod.amount(each), fit.pod.amount(each)
        if new == wanted:
            if new != old:
                stage.changes.append(Change(each, old, new, name, why))
        elif new == old:
            stage.withheld.append(Withheld(name, fit.obstacles[each], each.path, each.container))
        else:
            target = "none" if wanted is None else format_quantity(wanted, each.resource)
            clamped = f"{why}; not {target}, as {fit.obstacles[each]}"
            stage.changes.append(Change(each, old, new, name, clamped))
    stage.pod = fit.pod
