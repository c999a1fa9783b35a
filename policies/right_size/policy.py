"""The right-size policy."""

from policies import CPU, MEMORY, Container, Context, Plan, Pod, Policy, format_quantity, is_service
from policies.right_size.autoscaled import peak_key
from policies.right_size.choice import Choice
from policies.right_size.learned import NO_HISTORY, history_key
from policies.right_size.settings import RightSizeSettings
from policies.right_size.sizing import UNMEASURED, Sizer
from policies.right_size.stored import UNITS

_MEMO = "history"


class RightSize(Policy):
    """Sets requests from what the same workload has used.

    It needs the controller's [learning job](../guide/right-size.md), and follows the
    [sizing rules](../reference/sizing.md). It never lowers a limit, nor memory below the highest
    known peak. A container keeps its request while its history is too short, stale or unreadable,
    and when a `resourceFieldRef` reads that request.

    **Example.** After four runs that peak at 60Mi, a Tekton step of 512Mi asks for 158Mi.

    **When it can hurt.** A pod that outgrows its learned memory request is among the first to be
    evicted from a full node. Samples miss short peaks, and a job that is rarely large, such as a
    monthly report, is sized by its usual runs until a large one has been seen. A Guaranteed pod
    needs `keep-guaranteed=false`.
    """

    name = "right-size"
    order = 350
    annotations = ("workload",)
    minds_autoscalers = True
    settings: RightSizeSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        key = history_key(context.written, context.remembered.get(_MEMO, ""))
        (learned,) = context.look_up(key) or (NO_HISTORY,)
        # If the API server calls again for this pod, the same revision is asked for.
        plan.remember(_MEMO, learned.revision)
        if problem := learned.why_unusable(service=is_service(pod)):
            plan.withhold(problem, warn=learned.warn)
            return
        sizers = [
            Sizer(pod, resource, learned, self.settings, context)
            for resource, is_on in ((CPU, self.settings.cpu), (MEMORY, self.settings.memory))
            if is_on
        ]
        for sizer in sizers:
            _note_peaks(sizer, plan)
        chosen = [sizer.choices() for sizer in sizers]
        for container in pod.containers:
            choices = [each[container.name] for each in chosen]
            if choices and all(each.why == UNMEASURED for each in choices):
                plan.withhold(UNMEASURED, None, container, warn=False)
                continue
            for sizer, choice in zip(sizers, choices, strict=True):
                if why := self._apply(sizer, container, choice, plan):
                    plan.withhold(why, f"requests.{sizer.resource}", container, warn=False)

    def _apply(self, sizer: Sizer, container: Container, choice: Choice, plan: Plan) -> str | None:
        """Proposes the request, or returns the reason for leaving it."""
        resource, context = sizer.resource, sizer.context
        limit = container.limit(resource)
        wanted = min(sizer.need(container).limit * UNITS[MEMORY], self.settings.oom_limit_max or 0)
        if limit and wanted > limit:
            limit = plan.set_limit(container, MEMORY, wanted, "an earlier pod was OOM-killed")
            is_scaled = any(each.divides_by(container, resource) for each in context.autoscalers())
            if (
                context.stays_guaranteed
                and limit
                and limit != container.limit(resource)
                and not is_scaled
            ):
                plan.set_request(container, resource, limit, "it follows the raised limit")
                return None
        amount, why = choice.at_most(limit, "the limit allows no more")
        if amount is None:
            return why
        if amount > sizer.asked(container) and not self.settings.raise_:
            return f"{why}, but right-size.raise is false"
        if amount == container.request(resource):
            return f"the request stays: {why}"
        plan.set_request(container, resource, amount, why)
        return None


def _note_peaks(sizer: Sizer, plan: Plan) -> None:
    resource, autoscalers = sizer.resource, sizer.context.autoscalers()
    for container in sizer.pod.containers:
        is_counted = any(each.divides_by(container, resource) for each in autoscalers)
        if is_counted and (peak := sizer.need(container).total * UNITS[resource]):
            plan.remember(peak_key(container.name, resource), format_quantity(peak, resource))
