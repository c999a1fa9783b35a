"""The requests that a running pod should hold, whenever it may move to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from policies.core.apiserver.resizing import resize_obstacle
from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine, Outcome
from policies.core.guard.operators import unknown_owner
from policies.core.guard.owners import autoscalers_of
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.lookups import Lookups
from policies.core.model.pod import Container
from policies.core.model.pod_sets import PodSets
from policies.core.model.quantity import CPU, LARGEST_EXACT, MEMORY
from policies.core.model.resources import Field
from policies.core.model.spare import is_opportunistic
from policies.core.model.workload import is_service
from policies.core.record.annotation import Change
from policies.core.settings.selection import PREFIX
from policies.core.stored.pod import StoredPod
from policies.right_size import RightSize
from policies.right_size.learned import NO_HISTORY, Learned, history_key, workload_history_key
from policies.right_size.settings import RightSizeSettings
from policies.startup_boost import StartupBoost, restarts_on_resize
from webhook.accounting.replicas import unheeded_autoscalers
from webhook.running.fitting import fitted

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
# The kubelet evicts other pods to make room for the resize of a pod with this priority.
_CRITICAL_PRIORITY = 2_000_000_000


class Aim(NamedTuple):
    """One request of a running pod, which can be resized in place."""

    field: Field
    held: int
    amount: int
    why: str
    # Whether going there undoes sizing, and so needs no evidence and no pacing.
    restores: bool = False
    # The most that the container's present use may raise it to.
    ceiling: int = 0
    # Whether an HPA divides by it.
    is_scaled: bool = False
    written: int = 0

    @property
    def is_worth_a_resize(self) -> bool:
        """Small differences are left, unless they undo sizing or could make an HPA scale."""
        if self.restores or (self.is_scaled and self.amount > self.held):
            return self.amount != self.held
        return differs(self.held, self.amount)


class Target(NamedTuple):
    aims: tuple[Aim, ...] = ()
    # Why a size that the pod should have waits for its replacement.
    waits: str = ""
    # What right-size asks to have remembered with these sizes.
    memo: tuple[tuple[str, str], ...] = ()


def differs(held: int, amount: int) -> bool:
    """By a tenth or more."""
    return amount != held and abs(amount - held) * 10 >= held


def is_resizable_service(stored: StoredPod) -> bool:
    """Whether it runs, and has what it will keep. Raises UnreadableError."""
    pod = stored.pod
    return (
        stored.status.phase == "Running"
        and is_service(pod)
        and stored.status.leaves_by is None
        and _MIRROR_ANNOTATION not in pod.annotations
        and f"{PREFIX}{StartupBoost.marker}" not in pod.labels
        and stored.unboosted.containers == pod.containers
    )


def harmed_at(workload: str, around: Surroundings) -> float:
    """When the service last came to harm, or 0. This is far quicker than a target."""
    key = workload_history_key(workload)
    (learned,) = Lookups(around.namespace, around.providers).get(key) or (NO_HISTORY,)
    harm = learned.latest_harm(service=True)
    return harm.at if harm else 0


def target_of(stored: StoredPod, engine: Engine, around: Surroundings) -> Target:
    """For a resizable service. It is the same on a full quota, so that sizes do not follow one."""
    return _Judgement(stored, engine, replace(around, quotas=())).target()


class _Judgement:
    def __init__(self, stored: StoredPod, engine: Engine, around: Surroundings) -> None:
        self._stored, self._engine, self._around = stored, engine, around
        # As its replacement would come: with no node.
        self._written = replace(stored.written, spec={**stored.pod.spec, "nodeName": None})
        self._lookups = Lookups(around.namespace, around.providers)
        self._settings = engine.settings_of(self._written, around)

    def target(self) -> Target:
        if not (self._settings.policies or self._stored.applied):
            return Target()
        unlisted = PodSets(self._around.namespace, self._around.providers).unlisted_kinds()
        if unlisted or not all(each.is_known for each in self._autoscalers):
            return Target()
        aims = list(self._aims())
        if not aims or self._outcome.failures:
            return Target()
        wanted = [each for each in aims if each.is_worth_a_resize]
        if why := self._why_left():
            return Target(waits=why if wanted else "")
        obstacles = {each.field: why for each in aims if (why := self._obstacle(each.field))}
        possible = [each for each in aims if each.field not in obstacles]
        goal = {each.field: each.amount for each in wanted if each.field not in obstacles}
        fit = fitted(self._stored.pod, goal, self._around)
        obstacles |= {field: refusal.why for field, refusal in fit.obstacles.items()}
        return Target(
            tuple(
                aim._replace(amount=fit.pod.amount(aim.field) or 0) if aim.field in goal else aim
                for aim in possible
            ),
            next((obstacles[each.field] for each in wanted if each.field in obstacles), ""),
            tuple(self._outcome.record.memos.get(RightSize.name, {}).items()),
        )

    def _why_left(self) -> str | None:
        stored, pod = self._stored, self._stored.pod
        if stored.believed.misfit:
            return f"its record cannot be used: {stored.believed.misfit}"
        if stored.is_resized_by_others:
            return "somebody else has resized it"
        if is_opportunistic(pod):
            return "it runs in spare capacity"
        if pod.priority.value >= _CRITICAL_PRIORITY:
            return "the kubelet would evict other pods to resize a critical one"
        for each in self._autoscalers:
            if any(each.controls(c, "requests", r) for c in pod.containers for r in (CPU, MEMORY)):
                return f"{each.kind} {each.name} controls its requests"
        pod = replace(pod, on_windows_nodes=self._around.nodes.all_run_windows(pod))
        obstacle = resize_obstacle(pod, self._around, "resized")
        return obstacle[0] if obstacle else None

    def _obstacle(self, field: Field) -> str | None:
        pod, container = self._stored.pod, self._stored.pod.by_name[field.container]
        if why := self._settings.skipped.get(container.name):
            return why
        if not pod.amount(field):
            return "a request that is added in place could never be removed again"
        if restarts_on_resize(container, field.resource):
            return f"its resizePolicy would restart the container {container.name}"
        if pod.reads(container, "requests", field.resource):
            return "a resourceFieldRef reads the request, and the program would keep the old value"
        return None

    def _aims(self) -> Iterator[Aim]:
        for container in self._stored.pod.containers:
            settings = self._right_size_settings(container)
            if container.role == "init" or (settings and not settings.running):
                continue
            for resource in (CPU, MEMORY):
                field, held = (
                    Field(container.name, "requests", resource),
                    container.request(resource),
                )
                is_scaled = self._settings.pod_wide.keep_autoscaled and any(
                    each.divides_by(container, resource) for each in self._autoscalers
                )
                written = self._written.amount(field) or 0
                stay = Aim(field, held or 0, held or 0, "", is_scaled=is_scaled, written=written)
                is_on = settings and (settings.cpu if resource == CPU else settings.memory)
                if settings and is_on and self._is_enforced:
                    aim = self._following(stay, settings)
                    if aim.restores or not self._is_mistyped:
                        yield aim
                elif self._is_mistyped:
                    continue
                elif self._was_right_sized or (is_scaled and field in self._changed_by):
                    yield self._restoring(stay)

    def _following(self, stay: Aim, settings: RightSizeSettings) -> Aim:
        field, written = stay.field, stay.written
        limit = self._stored.pod.by_name[field.container].limit(field.resource) or LARGEST_EXACT
        if stay.is_scaled and 0 < written < stay.held:
            return self._restoring(stay)
        is_unheeded = stay.is_scaled and bool(unheeded_autoscalers(self._stored, self._autoscalers))
        if self._learned.why_unusable(service=True):
            if is_unheeded:
                return self._restoring(stay)
            return stay._replace(ceiling=min(written, limit))
        most = (settings.cpu_max if field.resource == CPU else settings.memory_max) or LARGEST_EXACT
        ceiling = min(limit, most, written if stay.is_scaled or not settings.raise_ else limit)
        amount = self._outcome.sized.amount(field) or stay.held
        own = next((c for c in self._sized_by(RightSize.name) if c.field == field), None)
        if own is None and amount < min(stay.held, written):
            # That is another policy's cut, and nothing shows that this pod can bear it.
            amount = stay.held
        is_harmed = self._learned.latest_harm(service=True) is not None
        is_for_hpa = is_unheeded or (stay.is_scaled and amount == written)
        return stay._replace(
            amount=amount,
            why=own.why if own else self._why_not_sized(field),
            restores=amount > stay.held and (is_harmed or is_for_hpa),
            ceiling=ceiling,
        )

    def _restoring(self, stay: Aim) -> Aim:
        """Towards the written request, as far as a new pod would be, and never past it."""
        written = stay.written or stay.held
        anew = (self._is_enforced and self._outcome.sized.amount(stay.field)) or written
        why = "right-size is not enforced for it"
        if stay.is_scaled:
            why = "an HPA divides by this request"
        return stay._replace(amount=sorted((stay.held, anew, written))[1], why=why, restores=True)

    def _why_not_sized(self, field: Field) -> str:
        if harm := self._learned.latest_harm(service=True):
            return f"it is back at its written request, as {harm}"
        reasons = (
            each.why
            for each in self._outcome.record.withheld
            if each.policy == RightSize.name
            and each.container in (None, field.container)
            and each.field in (None, field.path)
        )
        return next(reasons, "a new pod would get this")

    def _sized_by(self, policy: str) -> Iterator[Change]:
        return (each for each in self._outcome.record.changes if each.policy == policy)

    def _right_size_settings(self, container: Container) -> RightSizeSettings | None:
        for variants in self._settings.policies:
            for policy, _, names in variants:
                if isinstance(policy, RightSize) and (names is None or container.name in names):
                    return policy.settings
        return None

    @cached_property
    def _is_mistyped(self) -> bool:
        """Such a label can read as "off", or hide a bound. It must not hold up a roll-back."""
        return any(each.policy in (None, RightSize.name) for each in self._settings.problems)

    @cached_property
    def _is_enforced(self) -> bool:
        """An operator's pod that no rule names may only go back to what the operator wrote."""
        is_left = not self._settings.names_owner and unknown_owner(self._stored.pod)
        return self._settings.mode == "enforce" and not is_left

    @cached_property
    def _changed_by(self) -> Mapping[Field, set[str]]:
        policies: dict[Field, set[str]] = {}
        for change in self._stored.applied:
            if change.field.side == "requests" and change.policy != StartupBoost.name:
                policies.setdefault(change.field, set()).add(change.policy)
        return policies

    @cached_property
    def _was_right_sized(self) -> bool:
        return any(RightSize.name in each for each in self._changed_by.values())

    @cached_property
    def _autoscalers(self) -> Sequence[Autoscaler]:
        return autoscalers_of(self._written, self._around)

    @cached_property
    def _outcome(self) -> Outcome:
        return self._engine.review_running(self._written, self._around)

    @cached_property
    def _learned(self) -> Learned:
        grouped = self._engine.grouped(self._written, self._around)
        (learned,) = self._lookups.get(history_key(grouped)) or (NO_HISTORY,)
        return learned
