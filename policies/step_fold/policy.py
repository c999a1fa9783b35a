from typing import Literal

from policies import (
    CPU,
    MEMORY,
    STORAGE,
    Container,
    Context,
    Plan,
    Pod,
    Policy,
    Settings,
    Steps,
    format_quantity,
    setting,
    smallest_step,
    steps_of,
)
from policies.step_fold.budget import BUDGET_ANNOTATION, read_budget
from policies.step_fold.overlap import heaviest_overlap
from policies.step_fold.shares import Claim, concentrate, spread


class StepFoldSettings(Settings):
    strategy: Literal["auto", "largest", "spread"] = setting(
        "auto", "Which steps hold the folded request."
    )
    cpu: bool = setting("true", "Folds CPU requests.")
    memory: bool = setting("true", "Folds memory requests.")
    ephemeral_storage: bool = setting(
        "false", "Folds storage requests. Off, since files pile up from step to step."
    )
    argo: bool = setting(
        "false",
        "Folds Argo Workflows containerSets. Off, since their requests are often divided by hand.",
    )


class StepFold(Policy):
    """Makes containers that run one after another request the largest step, not the sum.

    Steps are the containers named `step-*` in a pod labelled `tekton.dev/taskRun`, or else those
    in the annotation `podfit.io/steps: a,b,c`. Limits, sidecars and init containers are left
    alone. An absent request stays absent, and one that a `resourceFieldRef` reads stays as it is.

    | strategy | steps of 1 and 1 CPU become |
    |---|---|
    | `largest` | 1 and 0. The first largest step keeps its request; the others get their floor. |
    | `spread` | 500m and 500m. The largest request is shared in proportion, none under its floor. |
    | `auto` | `largest`, or `spread` for a resource where 0 would be refused or starved. |

    A step's *floor* is the least request that a LimitRange allows it, by `min` and
    `maxLimitRequestRatio`. A step that requests 0 is refused where there is a floor. It is starved
    of CPU wherever another container runs beside the steps, even one with no request.

    The annotation `podfit.io/budget: cpu=2,memory=4Gi` replaces the largest request as the total,
    and may raise it. If no step has a request, they share it equally. None gets more than its
    limit.

    [Tekton's shares](../design/guarantees.md#tektons-shares) count as the undivided amount, so
    they are not folded again.

    With `argo`, a containerSet's total is the heaviest set of containers that its dependencies
    let overlap, and under `largest` that set keeps its requests. If steps of 2 and 1 CPUs can run
    together, the pod needs 3. A template that is unreadable or cyclic is left alone.

    **GitLab.** A runner's `helper` and `build` containers take turns, while services run beside
    them. Say so in the runner's `config.toml`:

    ```toml
    [runners.kubernetes.pod_annotations]
    "podfit.io/steps" = "helper,build"
    ```

    **When it can hurt.** A step with a memory request of 0 is the kernel's first choice when the
    node runs out of memory; `spread` softens that. Limits are not folded, since each step needs
    its own, so a quota on limits still counts their sum. A Guaranteed pod needs
    `keep-guaranteed=false`.
    """

    name = "step-fold"
    order = 500
    on_by_default = True
    whole_pod = True
    annotations = ("steps", "budget")
    settings: StepFoldSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        try:
            steps = steps_of(pod, graphs=self.settings.argo)
        except ValueError as error:
            plan.withhold(str(error))
            return
        try:
            budget = read_budget(pod.annotations.get(BUDGET_ANNOTATION, ""))
        except ValueError as error:
            plan.withhold(f"{BUDGET_ANNOTATION}: {error}")
            return
        if not steps.containers:
            if budget:
                plan.withhold(f"{BUDGET_ANNOTATION} is set, but the pod has no steps")
            return
        settings = self.settings
        folds = {CPU: settings.cpu, MEMORY: settings.memory, STORAGE: settings.ephemeral_storage}
        for resource, is_on in folds.items():
            if not is_on:
                if resource in budget:
                    plan.withhold(f"it has a budget, but step-fold.{resource} is false", resource)
            else:
                self._fold(pod, steps, resource, budget.get(resource), context, plan)

    def _fold(
        self,
        pod: Pod,
        steps: Steps,
        resource: str,
        budget: int | None,
        context: Context,
        plan: Plan,
    ) -> None:
        requests = [step.request(resource) or 0 for step in steps.containers]
        if not any(requests) and budget is None:
            return
        weights = requests if any(requests) else [1] * len(requests)
        holders = heaviest_overlap(steps.earlier, weights)
        total = budget or sum(requests[index] for index in holders)
        if budget is None and (division := context.divisions.get(resource)):
            total = max(total, *division.needs.values())
            if total >= sum(requests):
                plan.withhold(division.why, resource, warn=not division.is_certain)
                return
        fixed = _fixed_steps(pod, steps, resource, context)
        # A fixed step counts against a budget. Without one it must not crowd out the others.
        claims = [
            Claim(0, request, request)
            if budget and step.name in fixed
            else _claim(step, weight, resource, budget, context)
            for step, request, weight in zip(steps.containers, requests, weights, strict=True)
        ]

        unit, spelt = smallest_step(resource), _with_unit(total, resource)
        shared = "their budget" if budget else "the largest request"
        why = f"steps run one at a time, so they share {shared} ({spelt})"
        # Only a budget may raise a request, so no one step can hold a total that Tekton divided.
        too_large_to_hold = budget is None and total > sum(requests[index] for index in holders)
        if not any(requests) or too_large_to_hold or self._spreads(pod, steps, resource, context):
            raised = [claim._replace(floor=min(claim.floor or unit, claim.cap)) for claim in claims]
            shares = spread(total, raised, unit)
        elif budget:
            shares = concentrate(total, claims, holders, unit)
        else:
            shares = [c.cap if index in holders else c.floor for index, c in enumerate(claims)]
            holder = steps.containers[holders[0]].name + (" and others" if holders[1:] else "")
            why = (
                "steps run one at a time, "
                f"so only the largest request ({spelt}, on {holder}) is kept"
            )

        for step, request, share in zip(steps.containers, requests, shares, strict=True):
            if step.name in fixed and (share != request or budget):
                plan.withhold(
                    fixed[step.name], resource, step, warn=step.name not in context.skipped
                )
            elif share != request:
                plan.set_request(step, resource, share, why)
        _explain_difference(sum(shares), total, resource, budget, plan)

    def _spreads(self, pod: Pod, steps: Steps, resource: str, context: Context) -> bool:
        if self.settings.strategy != "auto":
            return self.settings.strategy == "spread"
        least_request = context.surroundings.least_request
        if any(least_request(resource, step.limit(resource)) for step in steps.containers):
            return True
        names = {step.name for step in steps.containers}
        return resource == CPU and any(
            container.role != "init" and container.name not in names for container in pod.containers
        )


def _with_unit(amount: int, resource: str) -> str:
    return format_quantity(amount, resource) + (" CPU" if resource == CPU else "")


def _fixed_steps(pod: Pod, steps: Steps, resource: str, context: Context) -> dict[str, str]:
    """The steps whose request must stay, and why."""
    return {
        step.name: "a resourceFieldRef reads the request"
        for step in steps.containers
        if pod.reads(step, "requests", resource)
    } | {step.name: why for step in steps.containers if (why := context.why_skipped(step))}


def _claim(
    step: Container, weight: int, resource: str, budget: int | None, context: Context
) -> Claim:
    if not weight:
        return Claim(0, 0, 0)
    limit = step.limits.get(resource)
    # Only a budget may raise a request.
    cap = weight if budget is None else budget if limit is None else limit
    return Claim(weight, min(context.surroundings.least_request(resource, limit), cap), cap)


def _explain_difference(
    given: int, total: int, resource: str, budget: int | None, plan: Plan
) -> None:
    spelt = _with_unit(given, resource)
    if given < total:
        plan.withhold(f"the steps' limits let them request only {spelt} of the budget", resource)
    elif given > total:
        why = f"the steps cannot request less than {spelt} together"
        cause = "" if budget else ", as a LimitRange sets a floor under each"
        plan.withhold(why + cause, resource, warn=bool(budget))
