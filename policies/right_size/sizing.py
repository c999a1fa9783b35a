"""From what a pod's containers need to the requests that they get."""

from dataclasses import dataclass
from functools import cached_property

from policies import (
    CPU,
    MEMORY,
    Container,
    Context,
    Pod,
    counted,
    format_number,
    format_quantity,
    is_service,
    scale_up,
)
from policies.right_size.autoscaled import within_bounds
from policies.right_size.choice import Choice
from policies.right_size.estimator import CPU_SHARE, DAYS_KEPT, Need, with_service_margin
from policies.right_size.heap import stated_heap
from policies.right_size.learned import ROLLED_BACK_DAYS, Learned
from policies.right_size.series import Subject
from policies.right_size.settings import RightSizeSettings
from policies.right_size.stored import UNITS

UNMEASURED = "it has not been measured while it worked"
_ROSE = "it requests over a tenth more than the pods that were measured, so it is measured afresh"


@dataclass
class Sizer:
    """Chooses the requests of one pod for one resource."""

    pod: Pod
    resource: str
    learned: Learned
    settings: RightSizeSettings
    context: Context

    def choices(self) -> dict[str, Choice]:
        """By container. Evidence proposes, the pod and the settings bound, and harm overrules."""
        containers = self.pod.containers
        own = {each.name: self._from_evidence(each) for each in containers}
        largest = max(own.values(), key=lambda choice: choice.amount or 0).amount
        choices = {}
        for each in containers:
            choice = self._if_brief(each, own[each.name], largest)
            choices[each.name] = self._after_harm(each, self._bounded(each, choice))
        if not (autoscalers := self.context.autoscalers()):
            return choices
        totals = {each.name: self.need(each).total * self._unit for each in containers}
        return within_bounds(
            choices, self.resource, self.pod, self.context.written, totals, autoscalers
        )

    def need(self, container: Container) -> Need:
        return self._needs[container.name] or Need()

    @property
    def _unit(self) -> int:
        return UNITS[self.resource]

    def _spelt(self, units: int) -> str:
        return format_quantity(units * self._unit, self.resource)

    def _subject(self, container: Container) -> Subject:
        by_the_day = is_service(self.pod) and container.role != "init"
        return Subject(container.name, self.resource, by_the_day)

    @cached_property
    def _needs(self) -> dict[str, Need | None]:
        written = self.context.written.by_name
        return {
            c.name: self.learned.need(self._subject(c), written[c.name].request(self.resource))
            for c in self.pod.containers
        }

    def asked(self, container: Container) -> int:
        """The written request, or more if an earlier policy set that, or if it is only a share."""
        written = self.context.written.by_name[container.name].request(self.resource)
        return max(written or 0, container.request(self.resource) or 0)

    def _enough(self, container: Container) -> int:
        if not is_service(self.pod):
            return self.settings.min_runs
        # The init container of a service runs only when a pod is replaced, which may be never.
        return 1 if container.role == "init" else min(self.settings.min_runs, DAYS_KEPT)

    def _from_evidence(self, container: Container) -> Choice:
        subject, enough = self._subject(container), self._enough(container)
        if (need := self._needs[container.name]) is None:
            return Choice(None, _ROSE if subject in self.learned.needs else UNMEASURED)
        if need.measured < enough:
            needed = _count(enough, subject.service)
            return Choice(None, f"it has been measured in {need.measured} of the {needed} needed")
        request = (self.settings.caution == "high" and need.cautious) or need.request
        return Choice(request * self._unit, self._evidence(need, service=subject.service))

    def _evidence(self, need: Need, *, service: bool) -> str:
        periods = _count(need.measured, service)
        if need.within < need.measured:
            periods = f"{need.within} of {periods}"
        # An idle container uses "1m or less", which reads better than "0 or less".
        used = self._spelt(need.used or 1)
        who = f"on {periods}, its busiest replica" if service else periods
        if self.resource == CPU:
            return f"{who} needed {used} or less for {CPU_SHARE:.0%} of the time"
        if need.quality == "partial":
            return f"a pod that failed, or was not measured throughout, reached {used}"
        sampled = ", as far as samples show" if need.quality == "sampled" else ""
        return f"{who} peaked at {used} or less{sampled}"

    def _if_brief(self, container: Container, own: Choice, largest: int | None) -> Choice:
        """The pod reserves its largest container anyway, so a step may as well have that much."""
        need, asked = self.need(container), self.asked(container)
        if own.amount is not None and container.role == "init":
            return own.at_least(min(largest or 0, asked), "the pod reserves this much anyway")
        is_brief = need.brief and need.brief + need.measured >= self._enough(container)
        if own.amount is not None or not is_brief or not largest:
            return own
        why = "it runs too briefly to be measured"
        if max(largest, need.request * self._unit) >= asked:
            return Choice(None, f"{why}, and asks for no more than the pod's largest container")
        borrowed = Choice(largest, f"{why}, so it gets the size of the pod's largest container")
        return borrowed.at_least(
            need.request * self._unit, f"it was seen at {self._spelt(need.used)}"
        )

    def _bounded(self, container: Container, choice: Choice) -> Choice:
        if choice.amount is None:
            return choice
        if self.pod.reads(container, "requests", self.resource):
            why = "a resourceFieldRef reads the request, so the program's use would follow it"
            return Choice(None, why)
        settings, name, asked = self.settings, self.resource, self.asked(container)
        least = settings.cpu_min if name == CPU else settings.memory_min
        if name == CPU and self.need(container).used * 2 <= asked:
            choice = choice.at_most(asked, "that fits the written request")
        choice = choice.at_least(least, f"right-size.{name}-min applies")
        bound = self._for_start_up if name == CPU else self._for_memory
        choice = bound(container, choice).at_most(self._most, f"right-size.{name}-max applies")
        if settings.max_cut == 100:
            return choice
        kept = scale_up(asked, 1 - settings.max_cut / 100, name)
        return choice.at_least(kept, f"right-size.max-cut is {format_number(settings.max_cut)}%")

    @property
    def _most(self) -> int | None:
        return self.settings.cpu_max if self.resource == CPU else self.settings.memory_max

    def _for_start_up(self, container: Container, choice: Choice) -> Choice:
        """A probe kills a container that starts too slowly, and a busy node holds to requests."""
        probed = container.spec.get("livenessProbe") or container.spec.get("startupProbe")
        if not probed or not self._subject(container).service or self.context.is_running:
            return choice
        asked, start = self.asked(container), self.need(container).start
        if not start:
            return choice.at_least(asked, "it has a probe, and its start has not been measured")
        start = min(start, asked)
        return choice.at_least(start, f"it has a probe, and started with up to {start}m")

    def _for_memory(self, container: Container, choice: Choice) -> Choice:
        need, asked = self.need(container), self.asked(container)
        service = self._subject(container).service
        if need.used * self._unit <= asked:
            choice = choice.at_most(asked, "that fits the written request")
        elif service and need.repeated * self._unit <= asked:
            choice = choice.at_most(asked, "more was needed on one day at most, or as page cache")
        elif service and need.repeated:
            why = f"it needed {self._spelt(need.repeated)} on two days"
            ceiling = max(
                with_service_margin(need.repeated) * self._unit, self.settings.memory_min or 0
            )
            choice = choice.at_most(ceiling, why) if need.repeated < need.used else choice
        if heap := stated_heap(container):
            floor = -(-heap * 11 // (10 * self._unit)) * self._unit
            why = f"its heap may grow to {format_quantity(heap, MEMORY)}"
            choice = choice.at_least(min(floor, asked or floor), why)
        if service and not self.settings.stateful and _has_volume_claim(self.pod):
            why = "a service with a volume claim may live on page cache; see right-size.stateful"
            return Choice(None, why) if (choice.amount or 0) < asked else choice
        return choice

    def _after_harm(self, container: Container, choice: Choice) -> Choice:
        """Neither waits for enough runs, since a pod that is killed may never complete one."""
        current, asked = container.request(self.resource) or 0, self.asked(container)
        floor = self.need(container).floor * self._unit
        # The upper bound holds back a raise, but does not lower a container that ran out.
        floor = min(floor, max(self._most, current)) if self._most else floor
        if floor > (choice.amount or current) and not self.pod.reads(container, "requests", MEMORY):
            why = f"an earlier pod ran out of memory, and needed {format_quantity(floor, MEMORY)}"
            choice = Choice(floor, why)
        harm = self.learned.latest_harm(service=is_service(self.pod))
        if harm and (choice.amount or current) < asked:
            until = f"for {ROLLED_BACK_DAYS} days" if harm.service else "while that run counts"
            return Choice(asked, f"it is back at its written request {until}, as {harm}")
        return choice


def _has_volume_claim(pod: Pod) -> bool:
    return any("persistentVolumeClaim" in volume for volume in pod.spec.get("volumes") or ())


def _count(number: int, service: bool) -> str:
    return counted(number, "day" if service else "run")
