"""One pass over the running pods: which of them are resized now, and in what order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import CPU
from policies.core.record.annotation import Direction, Resize
from policies.core.stored.pod import StoredPod
from webhook.accounting.footprint import requests_of
from webhook.cluster.api import ApiError
from webhook.controller import metrics
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.controller.resize.writes import REFUSALS, Resizer, described
from webhook.running.fitting import fitted_to_room
from webhook.running.moves import Move, PresentUse, wanted_moves
from webhook.running.pacing import Pacer, Times
from webhook.running.pods import RunningPod
from webhook.running.target import Target, harmed_at, target_of
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

_MOST_BEGUN_IN_A_PASS = 25
# A target takes milliseconds, and a pass must stay short enough to act on harm in time.
_MOST_JUDGED_IN_A_PASS = 500
_BY_URGENCY: tuple[Direction, ...] = ("restore", "raise", "cut")


class World(Protocol):
    """What is known of the cluster beside its pods."""

    @property
    def engine(self) -> Engine: ...

    def now(self) -> float: ...

    def around(self, pod: RunningPod) -> Surroundings | None:
        """None for a pod that must be left alone, or whose surroundings cannot be read."""

    def revision(self, namespace: str) -> object:
        """Changes with whatever the targets of the namespace's pods depend on."""

    def allocatable(self, node: str) -> Capacity: ...

    def use(self, pod: RunningPod) -> Mapping[str, PresentUse]:
        """By container, for those that were measured lately."""

    def pause(self) -> None:
        """Called after each pod that was written to."""


class _Known(NamedTuple):
    target: Target = Target()
    # What it was worked out from, and when.
    basis: object = None
    at: float = 0


class Passes:
    """What it remembers between passes only saves work, or delays a resize."""

    def __init__(self, world: World, resizer: Resizer, times: Times, *, dry_run: bool) -> None:
        self._world, self._resizer, self._times, self._dry_run = world, resizer, times, dry_run
        # All by UID.
        self._known: dict[str, _Known] = {}
        self._cpu_above_since: dict[str, dict[str, float]] = {}
        self._resting_until: dict[tuple[str, Direction | None], float] = {}
        # By namespace, the number of its latest turn.
        self._turns: Counter[str] = Counter()
        self._turn = 0
        # The namespaces in which present use matters. Another thread reads this.
        self.followed: Sequence[str] = ()

    def run(self, cached: Iterable[RunningPod]) -> None:
        everything, now = self._resizer.up_to_date(cached), self._world.now()
        pods = [each for each in everything if each.packed]
        self._resting_until = {key: at for key, at in self._resting_until.items() if at > now}
        self._known = {pod.uid: self._known.get(pod.uid) or _Known() for pod in pods}
        for pod in self._outdated(pods, now)[:_MOST_JUDGED_IN_A_PASS]:
            self._known[pod.uid] = self._judged(pod, now)
        aimed = [pod for pod in pods if self._known[pod.uid].target.aims]
        self.followed = sorted({pod.namespace for pod in aimed})
        self._note_cpu(aimed, now)
        requested: dict[str, Capacity] = defaultdict(lambda: NOTHING)
        for pod in everything:
            requested[pod.node] += pod.held
        # A resize counts against the limits even if its pod has no target just now.
        paced = [pod for pod in pods if self._known[pod.uid].target.aims or any(pod.resizes)]
        pacer, begun = Pacer(paced, now, self._times), set[str]()
        for pod in pods:
            if pod.resizes.open and not self._dry_run:
                self._guarded(pod, None, self._follow)
        for pod, direction in self._in_turn(aimed, pacer):
            if len(begun) >= _MOST_BEGUN_IN_A_PASS:
                break
            if pod.uid not in begun and pacer.allows(pod, direction):
                self._turn = self._turns[pod.namespace] = self._turn + 1
                if self._guarded(pod, direction, partial(self._begin, direction, pacer, requested)):
                    begun.add(pod.uid)

    def _outdated(self, pods: Iterable[RunningPod], now: float) -> list[RunningPod]:
        """Those whose targets must be worked out: the urgent ones first, and then the oldest."""
        harmed: dict[tuple[str, str], bool] = {}

        def is_urgent(pod: RunningPod) -> bool:
            if (key := (pod.namespace, pod.workload)) not in harmed:
                around = self._world.around(pod)
                at = harmed_at(pod.workload, around) if around else 0
                harmed[key] = now < at + self._times.hour
            return harmed[key] or pod.resizes.open is not None

        def is_outdated(pod: RunningPod) -> bool:
            # Spread out, so that the pods of a cluster do not all fall due in one pass.
            lifetime = self._times.hour * (1 + hash(pod.uid) % 100 / 100) / 2
            known = self._known[pod.uid]
            return known.basis != self._basis(pod) or now >= known.at + lifetime

        outdated = filter(is_outdated, pods)
        return sorted(outdated, key=lambda pod: (not is_urgent(pod), self._known[pod.uid].at))

    def _basis(self, pod: RunningPod) -> object:
        return pod.version, self._world.revision(pod.namespace)

    def _judged(self, pod: RunningPod, now: float) -> _Known:
        basis, target = self._basis(pod), Target()
        try:
            if around := self._world.around(pod):
                target = _shared(target_of(pod.unpacked(), self._world.engine, around))
        except ValueError as error:
            metrics.note_failure("resize", "cannot read a pod", error, pod=_name(pod))
        if target.waits and not self._dry_run and not self._known[pod.uid].target.waits:
            message = f"Its requests stay until it is replaced, as {target.waits}"
            self._resizer.tell(pod.unpacked(), "Normal", "ResizeAwaitsRestart", message)
        return _Known(target, basis, now)

    def _note_cpu(self, pods: Iterable[RunningPod], now: float) -> None:
        earlier, self._cpu_above_since = self._cpu_above_since, {}
        for pod in pods:
            use = self._world.use(pod)
            for (name, _, resource), held, *_ in self._known[pod.uid].target.aims:
                if resource == CPU and name in use and use[name].cpu > held:
                    since = earlier.get(pod.uid, {}).get(name, now)
                    self._cpu_above_since.setdefault(pod.uid, {})[name] = since

    def _moves(self, pod: RunningPod, target: Target) -> Iterator[Move]:
        above = self._cpu_above_since.get(pod.uid, {})
        seconds = {name: self._world.now() - since for name, since in above.items()}
        return wanted_moves(target, self._world.use(pod), seconds, self._times)

    def _in_turn(
        self, pods: Iterable[RunningPod], pacer: Pacer
    ) -> list[tuple[RunningPod, Direction]]:
        """The most urgent first, and among those each namespace in turn."""
        queued: Counter[tuple[str, Direction]] = Counter()
        waiting: Counter[Direction] = Counter()
        due = []
        for pod in pods:
            for direction, _ in self._moves(pod, self._known[pod.uid].target):
                waiting[direction] += 1
                if (pod.uid, direction) not in self._resting_until and pacer.allows(pod, direction):
                    queued[pod.namespace, direction] += 1
                    turn = queued[pod.namespace, direction], self._turns[pod.namespace]
                    due.append(((_BY_URGENCY.index(direction), turn), pod, direction))
        for direction in _BY_URGENCY:
            metrics.RESIZES_DUE.labels(direction).set(waiting[direction])
        return [(pod, direction) for _, pod, direction in sorted(due, key=lambda each: each[0])]

    def _guarded(
        self, pod: RunningPod, direction: Direction | None, act: Callable[[RunningPod], bool]
    ) -> bool:
        """One pod's trouble holds up no other. Raises ApiError if the API server is in trouble."""
        if (pod.uid, direction) in self._resting_until:
            return False
        try:
            if not act(pod):
                return False
        except ApiError as error:
            if error.status not in (CONFLICT, NOT_FOUND, *REFUSALS):
                raise
            if error.status in REFUSALS:
                metrics.note_failure("resize", "cannot resize a pod", error, pod=_name(pod))
                self._rest(pod, direction, self._times.patience)
        self._world.pause()
        return True

    def _rest(self, pod: RunningPod, direction: Direction | None, seconds: float) -> None:
        self._resting_until[pod.uid, direction] = self._world.now() + seconds

    def _follow(self, pod: RunningPod) -> bool:
        if self._world.around(pod) is None:
            return False
        is_scaled = any(each.is_scaled for each in self._known[pod.uid].target.aims)
        return self._resizer.follow(pod.unpacked(), self._world.now(), is_scaled=is_scaled)

    def _begin(
        self, direction: Direction, pacer: Pacer, requested: dict[str, Capacity], pod: RunningPod
    ) -> bool:
        """Judges the pod afresh, so that nothing is done by a remembered target."""
        if (around := self._world.around(pod)) is None:
            return False
        target = target_of(stored := pod.unpacked(), self._world.engine, around)
        self._known[pod.uid] = self._known[pod.uid]._replace(target=_shared(target))
        move = next((m for m in self._moves(pod, target) if m.direction == direction), None)
        if move is None:
            return False
        free = self._world.allocatable(pod.node) - requested[pod.node]
        is_scaled = any(each.is_scaled for each in target.aims)
        resize = self._with_room(stored, move, around, [free] if is_scaled else [free, None])
        if isinstance(resize, str):
            self._rest(pod, direction, self._times.patience)
            if not self._dry_run:
                self._resizer.tell_failure(stored, direction, "no-room", resize)
        elif self._dry_run:
            self._rest(pod, direction, self._times.between_cuts)
            metrics.RESIZES.labels(direction, "dry-run").inc()
            about = fields(pod=_name(pod), detail=described(resize.changes))
            log.info("would resize", extra=about)
        else:
            pacer.note(pod, direction)
            after = stored.pod.resized({each.field: each.new for each in resize.changes})
            requested[pod.node] += (requests_of(after) - pod.held).at_least(NOTHING)
            if any(each.field.resource == CPU for each in resize.changes):
                self._cpu_above_since.pop(pod.uid, None)
            self._resizer.begin(stored, resize, dict(target.memo))
        return True

    def _with_room(
        self, stored: StoredPod, move: Move, around: Surroundings, rooms: Sequence[Capacity | None]
    ) -> Resize | str:
        """As much of the move as fits, or why nothing does.

        If the node has no room at all, the kubelet may still be asked: a pod may be about to leave.
        """
        requests = {each.field: each.new or 0 for each in move.changes}
        for free in rooms:
            pod, obstacles = fitted_to_room(stored, requests, self._world.engine, around, free)
            changes = tuple(
                each._replace(new=new, why=f"{each.why}; in part, as {obstacles[each.field].why}")
                if new != each.new
                else each
                for each in move.changes
                if (new := pod.amount(each.field)) != each.old
            )
            if changes:
                return Resize(move.direction, int(self._world.now()), changes)
        return next(iter(obstacles.values())).why


def _name(pod: RunningPod) -> str:
    return f"{pod.namespace}/{pod.name}"


@lru_cache(maxsize=4096)
def _shared(target: Target) -> Target:
    """One copy for all the replicas of a workload."""
    return target
