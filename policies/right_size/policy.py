"""The right-size policy."""

from typing import Annotated, Literal

from policies import (
    CPU,
    MEMORY,
    Bytes,
    Container,
    Context,
    Cpu,
    Plan,
    Pod,
    Policy,
    Settings,
    Spelling,
    format_quantity,
    is_service,
    quoted,
    setting,
)
from policies.right_size.estimator import DAYS_KEPT, RUNS_KEPT, cpu_share
from policies.right_size.learned import NO_HISTORY, Learned, Need, history_key

_MEMO = "history"
_RUN_COUNT = f"a whole number from 1 to {RUNS_KEPT}"


def _run_count(text: str) -> int:
    if text.isascii() and text.isdecimal() and 1 <= int(text[:9]) <= RUNS_KEPT:
        return int(text)
    raise ValueError(f"{quoted(text)} is not {_RUN_COUNT}")


class RightSizeSettings(Settings):
    cpu: bool = setting("true", "Sets CPU requests.")
    memory: bool = setting("true", "Sets memory requests.")
    caution: Literal["normal", "high"] = setting(
        "normal", "`high` reserves more memory, so that fewer runs outgrow their request."
    )
    min_runs: Annotated[int, Spelling(_RUN_COUNT, _run_count)] = setting(
        "3",
        "How many runs must be measured before a request is set. A service counts days instead, "
        f"and never waits for more than the {DAYS_KEPT} that its history keeps.",
    )
    raise_: bool = setting("true", "May raise a request, up to the limit, or add a missing one.")
    cpu_min: Cpu | None = setting("10m", "Sets no CPU request below this.")
    cpu_max: Cpu | None = setting(None, "Sets no CPU request above this.")
    memory_min: Bytes | None = setting("32Mi", "Sets no memory request below this.")
    memory_max: Bytes | None = setting(None, "Sets no memory request above this.")
    oom_limit_max: Bytes | None = setting(
        None, "After an OOM kill, raises the next pod's memory limit by half, up to this."
    )


class RightSize(Policy):
    """Sets requests from what the same workload has used.

    It needs the controller's learning job, which keeps a usage history for each workload;
    [the guide](../guide/right-size.md) says how to set that up and how sizes are worked out.

    It never lowers a limit. A container keeps its request, with the reason, while its history is
    too short, stale or unreadable, and when a `resourceFieldRef` reads that request. When the
    author changes a request, its history starts again. After an OOM kill or an eviction for
    memory, the memory request is not lowered below what the container then had.

    The annotation `podfit.io/workload: NAME` makes pods share a history if nothing else ties them
    together.

    **Example.** A Tekton step asks for 512Mi, and four runs each peak at 60Mi. In the
    next pod it asks for 194Mi, and `step-fold` then reserves only the heaviest step.

    **When it can hurt.** A pod that outgrows its learned memory request is among the first to be
    evicted from a full node. Samples miss short peaks, and a job that is rarely large, such as a
    monthly report, is sized by its usual runs. A Guaranteed pod is sized only with
    `keep-guaranteed=false`.
    """

    name = "right-size"
    order = 350
    annotations = ("workload",)
    settings: RightSizeSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        key = history_key(context.written, context.remembered.get(_MEMO, ""))
        (learned,) = context.look_up(key) or (NO_HISTORY,)
        # If the API server calls again for this pod, the same revision is asked for.
        plan.remember(_MEMO, learned.revision)
        if learned.problem:
            plan.withhold(learned.problem, warn=learned.warn)
        elif learned.service != is_service(pod):
            plan.withhold("its usage history is of pods with another restartPolicy", warn=False)
        else:
            for container in pod.containers:
                self._size_container(pod, container, learned, context, plan)

    def _size_container(
        self, pod: Pod, container: Container, learned: Learned, context: Context, plan: Plan
    ) -> None:
        needs = {
            resource: learned.needs.get((container.name, resource)) for resource in (CPU, MEMORY)
        }
        if not any(needs.values()):
            plan.withhold("it has not been measured while it worked", None, container, warn=False)
            return
        for resource, need, is_on in (
            (CPU, needs[CPU], self.settings.cpu),
            (MEMORY, needs[MEMORY], self.settings.memory),
        ):
            if not is_on:
                continue
            why: str | None
            if need is None:
                why = "it has not been measured while it worked"
            elif need.written != context.written.by_name[container.name].request(resource):
                why = "its request was changed since it was measured, so its history starts again"
            else:
                limit = self._limit(container, resource, need, plan)
                if context.stays_guaranteed and limit and limit != container.limit(resource):
                    plan.set_request(container, resource, limit, "it follows the raised limit")
                    continue
                why = self._request(pod, container, resource, need, limit, plan)
            if why:
                plan.withhold(why, f"requests.{resource}", container, warn=False)

    def _limit(self, container: Container, resource: str, need: Need, plan: Plan) -> int | None:
        """The container's limit, raised if an OOM kill and the settings call for that."""
        limit = container.limit(resource)
        wanted = min(need.limit, self.settings.oom_limit_max or 0)
        if resource == MEMORY and limit and wanted > limit:
            return plan.set_limit(container, MEMORY, wanted, "an earlier pod was OOM-killed")
        return limit

    def _request(
        self,
        pod: Pod,
        container: Container,
        resource: str,
        need: Need,
        limit: int | None,
        plan: Plan,
    ) -> str | None:
        """Proposes the request, or returns the reason for leaving it."""
        service, current = is_service(pod), container.request(resource)
        needed = min(self.settings.min_runs, DAYS_KEPT) if service else self.settings.min_runs
        if need.measured < needed:
            return (
                f"it has been measured in {need.measured} of the {_count(needed, service)} needed"
            )
        if pod.reads(container, "requests", resource):
            return "a resourceFieldRef reads the request, so the program's use would follow it"
        amount, why = self._bounded(resource, need, current, service=service)
        if limit and amount > limit:
            amount, why = limit, f"{why}; the limit allows no more"
        if amount > (current or 0) and not self.settings.raise_:
            return f"{why}, but right-size.raise is false"
        if amount == current:
            return f"the request is already right: {why}"
        plan.set_request(container, resource, amount, why)
        return None

    def _bounded(
        self, resource: str, need: Need, current: int | None, *, service: bool
    ) -> tuple[int, str]:
        settings = self.settings
        least = settings.cpu_min if resource == CPU else settings.memory_min
        most = settings.cpu_max if resource == CPU else settings.memory_max
        amount = (settings.caution == "high" and need.cautious) or need.request
        why, bound = _evidence(resource, need, service=service), ""
        if least and amount < least:
            amount, bound = least, f"; right-size.{resource}-min applies"
        if most and amount > most:
            amount, bound = most, f"; right-size.{resource}-max applies"
        # The upper bound holds back a raise, but does not lower a container that ran out.
        floor = min(need.floor, max(most, current or 0)) if most else need.floor
        if amount < floor:
            had = format_quantity(need.floor, resource)
            return floor, f"an earlier pod ran out of memory with {had}"
        return amount, why + bound


def _evidence(resource: str, need: Need, *, service: bool) -> str:
    periods = _count(need.measured, service)
    if need.within < need.measured:
        periods = f"{need.within} of {periods}"
    # An idle container uses "1m or less", which reads better than "0 or less".
    used = format_quantity(need.used or 1, resource)
    if resource == MEMORY:
        return f"{periods} peaked at {used} or less"
    return f"{periods} needed {used} or less for {cpu_share(service=service):.0%} of the time"


def _count(number: int, service: bool) -> str:
    return f"{number} {'day' if service else 'run'}{'' if number == 1 else 's'}"
