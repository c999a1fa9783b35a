"""One policy's turn: it proposes, the guard decides, and the difference is written down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from policies.core.engine.asking import Failure, PolicyFailedError, ask
from policies.core.engine.divisions import divided_again, undivided
from policies.core.guard.exemptions import exemptions
from policies.core.guard.fitting import Fit, Guard, Safeguards
from policies.core.model.pod import Pod, QosClass
from policies.core.model.quantity import format_quantity
from policies.core.model.resources import Field, is_extended
from policies.core.model.spare import is_opportunistic
from policies.core.plugin.context import Context
from policies.core.plugin.plan import PlanError, Proposal, Proposed
from policies.core.plugin.policy import Policy
from policies.core.record.annotation import PRIORITY_FIELD, Change, PriorityChange, Withheld
from policies.core.settings.pod_settings import Configured
from policies.core.systems.system import Division

Proposals = Mapping[Field, Proposal]


@dataclass
class PolicyRun:
    """The pod after one policy, and what was changed or withheld on the way."""

    policy: Policy
    pod: Pod
    changes: list[Change] = field(default_factory=list)
    priority_change: PriorityChange | None = None
    withheld: list[Withheld] = field(default_factory=list)
    memo: Mapping[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    # By resource, what Tekton's steps need according to this policy.
    divisions: Mapping[str, Division] = field(default_factory=dict)

    @property
    def changed(self) -> bool:
        return bool(self.changes or self.priority_change)


def run_guarded(
    variants: Sequence[Configured], pod: Pod, context: Context, safeguards: Safeguards
) -> PolicyRun:
    policy = variants[0].policy
    try:
        return _Turn(variants, pod, context, safeguards).take()
    except PolicyFailedError as failed:
        error = failed.failure.error
        # Other exceptions may quote the pod's env, which must stay out of records and logs.
        cause = str(error) if isinstance(error, PlanError) else type(error).__name__
        withheld = Withheld(policy.name, f"the policy failed: {cause}")
        return PolicyRun(policy, pod, withheld=[withheld], failure=failed.failure)


class _Turn:
    def __init__(
        self, variants: Sequence[Configured], pod: Pod, context: Context, safeguards: Safeguards
    ) -> None:
        self._variants = variants
        self._policy = variants[0].policy
        self._before = pod
        self._context = context
        if self._policy.is_essential:
            safeguards = safeguards._replace(tied=None, operator=None)
        self._safeguards = safeguards
        self._run = PolicyRun(self._policy, pod)

    def take(self) -> PolicyRun:
        run, proposed = self._run, self._ask()
        run.withheld = [Withheld(self._policy.name, *hold) for hold in proposed.holds]
        if proposed.proposals or proposed.priority_class:
            around = self._context.surroundings
            safeguards = self._safeguards._replace(
                divisions={**self._context.divisions, **run.divisions}
            )
            guard = Guard(self._before, around, self._class_to_keep(), safeguards)
            if not self._policy.all_or_nothing and not proposed.priority_class:
                self._apply_what_fits(proposed.proposals, guard)
            elif not self._apply_whole(proposed, guard) and is_opportunistic(self._before):
                # A pod that already asks for spare capacity must not keep a regular priority.
                self._apply_whole(proposed._replace(proposals={}), guard)
        if run.changed or run.withheld:
            run.withheld = list(dict.fromkeys(run.withheld))
            run.memo = proposed.memo
        return run

    def _ask(self, cut_limits: Mapping[Field, int | None] | None = None) -> Proposed:
        pod, context = self._before, self._context
        if not context.divisions or self._policy.whole_pod:
            return ask(self._variants, pod, context, cut_limits)
        proposed = ask(self._variants, undivided(pod, context.divisions), context, cut_limits)
        proposals, self._run.divisions = divided_again(
            pod, proposed.proposals, context.divisions, context.skipped
        )
        return proposed._replace(proposals=proposals)

    def _class_to_keep(self) -> QosClass | None:
        if self._policy.qos == "preserve":
            return self._context.surroundings.qos_class(self._before)
        protects = self._policy.qos == "protect" and self._context.stays_guaranteed
        return "Guaranteed" if protects else None

    def _apply_what_fits(self, proposals: Proposals, guard: Guard) -> None:
        allowed, exempt = self._screened(proposals)
        fit = guard.fit({each: proposal.amount for each, proposal in allowed.items()})
        cut = {each: fit.pod.amount(each) for each in fit.obstacles if each.side == "limits"}
        cut |= {each: self._before.amount(each) for each in exempt if each.side == "limits"}
        # The policy may have derived requests from limits that it is not getting.
        if cut and (again := self._ask(cut).proposals) != proposals:
            allowed, exempt = self._screened(again)
            refit = guard.fit({f: cut.get(f, proposal.amount) for f, proposal in allowed.items()})
            fit = Fit(refit.pod, fit.obstacles | refit.obstacles)
        self._run.withheld += exempt.values()
        self._write_down(allowed, fit)

    def _apply_whole(self, proposed: Proposed, guard: Guard) -> bool:
        run, name, before = self._run, self._policy.name, self._before
        proposals, exempt = self._screened(proposed.proposals)
        class_name, why = proposed.priority_class or ("", "")
        priority = (
            self._context.surroundings.priority(class_name) if class_name else before.priority
        )
        if exempt:
            run.withheld.append(next(iter(exempt.values()))._replace(field=None))
            return False
        if priority is None:
            cause = f"there is no PriorityClass {class_name}"
            run.withheld.append(Withheld(name, cause, PRIORITY_FIELD))
            return False
        wanted = {each: proposal.amount for each, proposal in proposals.items()}
        after = replace(before.resized(wanted), priority=priority)
        if refused := guard.refusals(after):
            run.withheld.append(Withheld(name, refused[0].why))
            return False
        self._write_down(proposals, Fit(after, {}))
        if priority.class_name != before.priority.class_name:
            run.priority_change = PriorityChange(before.priority.class_name, class_name, name, why)
        return True

    def _screened(self, proposals: Proposals) -> tuple[Proposals, dict[Field, Withheld]]:
        """The proposals that the guard may try to fit, and those that are withheld outright."""
        minded = self._context.autoscalers() if self._policy.minds_autoscalers else ()
        # A policy's bounds hold only for an autoscaler that counts just this workload's pods.
        found = self._safeguards.autoscalers()
        autoscalers = [each for each in found if each.doubt or each not in minded]
        exempt = {
            each: Withheld(self._policy.name, why, each.path, each.container, warn)
            for each, why, warn in exemptions(
                self._before, proposals, self._context, autoscalers, self._safeguards.operator
            )
        }
        allowed = {each: proposal for each, proposal in proposals.items() if each not in exempt}
        return allowed | _explicit_requests(self._before, allowed), exempt

    def _write_down(self, proposals: Proposals, fit: Fit) -> None:
        run, name = self._run, self._policy.name
        for each, (wanted, why) in proposals.items():
            old, new = self._before.amount(each), fit.pod.amount(each)
            if new == wanted:
                if new != old:
                    run.changes.append(Change(each, old, new, name, why))
                continue
            obstacle = fit.obstacles[each]
            if new == old:
                run.withheld.append(Withheld(name, obstacle.why, each.path, each.container))
                continue
            target = "none" if wanted is None else format_quantity(wanted, each.resource)
            run.changes.append(
                Change(each, old, new, name, f"{why}; not {target}, as {obstacle.why}")
            )
            if obstacle.warn_if_clamped:
                partly = f"it was made only in part, as {obstacle.why}"
                run.withheld.append(Withheld(name, partly, each.path, each.container))
        run.pod = fit.pod


def _explicit_requests(pod: Pod, proposals: Proposals) -> dict[Field, Proposal]:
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
