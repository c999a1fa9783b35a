"""When each container of a pod worked, and how that ended."""

import math
import re
from typing import Literal, NamedTuple

from policies.core.model.capacity import in_mib
from policies.core.model.pod import Container, Json
from policies.core.model.quantity import parse_quantity
from policies.core.model.times import usable_time
from policies.core.model.workload import is_service
from policies.core.stored.pod import StoredPod
from policies.core.systems import origin_of
from policies.core.systems.system import StepReport

_EVICTED_FOR_MEMORY = "low on resource: memory"
_USE_AT_EVICTION = re.compile(r"Container (\S+) was using ([0-9]{1,15}(?:[KMGT]i)?),")
# The exit codes of a container that SIGKILL or SIGTERM has stopped.
_KILLED, _TERMINATED = 137, 143
_DISRUPTED = "DisruptionTarget"
# A container that has restarted this often, and not run for this long since, is crash-looping.
_LOOP_RESTARTS, _LOOP_SECONDS = 3, 600


class Shortage(NamedTuple):
    """`killed` is a SIGKILL with no cause given, which is how some runtimes report an OOM kill."""

    cause: Literal["oom-killed", "killed", "evicted"]
    at: float
    # The MiB that it was using, if the kubelet says.
    using: int = 0


class Life(NamedTuple):
    """What became of one container. Times are Unix times."""

    # When it began and ended its work. A step that never had its turn has neither.
    start: float | None = None
    end: float | None = None
    # Whether its work failed, or was cut short.
    incomplete: bool = False
    shortage: Shortage | None = None
    # How often it has ended to start again, other than to be stopped, and when it last did. The
    # time is 0 once the kubelet has lost that container.
    restarts: int = 0
    restarted_at: float = 0
    # Since when a container of a service has not been ready.
    unready_since: float = math.inf

    def unwell_since(self, now: float) -> float:
        """From then on its use says nothing of what it needs. A crash loop has no known start."""
        loops = self.restarts >= _LOOP_RESTARTS and now - self.restarted_at < _LOOP_SECONDS
        return 0 if loops else self.unready_since


UNEVENTFUL = Life()


def ends_when_deleted(stored: StoredPod) -> bool:
    """Whether deleting it is how its work ends, as for the pods of a GitLab runner."""
    system, _ = origin_of(stored.pod)
    return system.ends_by_deletion(stored.pod) and not _is_aborted(stored)


def read_lives(stored: StoredPod) -> dict[str, Life]:
    """By name, for the containers that have started."""
    lives = {
        each.name: _read_life(stored, each)
        for each in stored.pod.containers
        if stored.status.has_run(each.name)
    }
    for index, step in enumerate(stored.steps.containers):
        if step.name in lives:
            before = [each.name for each in stored.steps.before(index)]
            lives[step.name] = _in_its_turn(stored, step.name, lives[step.name], before)
    return lives


def _read_life(stored: StoredPod, container: Container) -> Life:
    status, name = stored.status, container.name
    ended, earlier = status.state(name, "terminated"), status.state(name, "terminated", "lastState")
    kills = (_kill(stored, container, each) for each in (ended, earlier))
    restarted_at = usable_time(earlier, "finishedAt") or 0
    # The kubelet counts a restart only after its back-off.
    backs_off = bool(restarted_at) and status.is_in(name, "waiting")
    life = Life(
        start=usable_time(ended or status.state(name, "running"), "startedAt"),
        end=usable_time(ended, "finishedAt"),
        incomplete=not _completes(stored, name) or _follows_a_failure(stored, container),
        shortage=_eviction(stored, name) or next(filter(None, kills), None),
        restarts=(status.containers[name].get("restartCount") or 0) + backs_off,
        restarted_at=restarted_at,
    )
    if is_service(stored.pod):
        ready = container.role == "init" or status.containers[name].get("ready")
        return life if ready else life._replace(unready_since=status.unready_since)
    has_restarted = stored.steps.containers and life.restarts
    if has_restarted and life.start and _outlived_the_work(stored, container, life.start):
        # Tekton stops a sidecar by swapping its image, and the status then shows only the stand-in.
        work = _main_work(stored, container)
        starts = (usable_time(status.state(each, "terminated"), "startedAt") for each in work)
        return life._replace(
            start=min(filter(None, starts), default=None),
            incomplete=not all(_completes(stored, each) for each in work),
            restarts=life.restarts - 1,
        )
    return life


def _is_aborted(stored: StoredPod) -> bool:
    status = stored.status
    reason = status.fields.get("reason")
    return bool(status.condition(_DISRUPTED)) or reason in ("DeadlineExceeded", "Evicted")


def _main_work(stored: StoredPod, container: Container) -> list[str]:
    """The containers that this one only serves, if it is a sidecar. Any other is taken for one."""
    steps = [each.name for each in stored.steps.containers]
    if container.role == "init" or container.name in steps or is_service(stored.pod):
        return []
    return steps or [
        c.name for c in stored.pod.containers if c.role == "app" and c is not container
    ]


def _outlived_the_work(stored: StoredPod, container: Container, at: float) -> bool:
    endings = (stored.status.state(each, "terminated") for each in _main_work(stored, container))
    done = [(usable_time(each, "finishedAt") or math.inf) <= at for each in endings]
    return bool(done) and (all(done) if stored.steps.containers else any(done))


def _follows_a_failure(stored: StoredPod, container: Container) -> bool:
    """Whether what it serves had failed when it ended. A signal may just have stopped a sidecar."""
    end = usable_time(stored.status.state(container.name, "terminated"), "finishedAt") or 0
    endings = (stored.status.state(each, "terminated") for each in _main_work(stored, container))
    return any(
        each["exitCode"] not in (0, _KILLED, _TERMINATED) or each.get("reason") == "OOMKilled"
        for each in endings
        if (usable_time(each, "finishedAt") or math.inf) <= end
    )


def _completes(stored: StoredPod, name: str) -> bool:
    """Whether it has done its work, or still may."""
    status, ended = stored.status, stored.status.state(name, "terminated")
    code, end = ended.get("exitCode"), usable_time(ended, "finishedAt") or 0
    if status.deleted_at is not None and ends_when_deleted(stored):
        return code in (None, 0, _KILLED, _TERMINATED)
    # A program that is told to stop early may well exit with 0.
    if _is_aborted(stored) or end >= (status.deleted_at or math.inf):
        return False
    # Sidecars of a run that succeeds are stopped with a signal, which is no failure.
    return not code or status.phase == "Succeeded"


def _in_its_turn(stored: StoredPod, name: str, life: Life, before: list[str]) -> Life:
    """A step starts with all the others, and then waits for those before it."""
    status, (system, _) = stored.status, origin_of(stored.pod)
    ended = status.state(name, "terminated")
    said = system.step_report(ended["message"]) if ended.get("message") else StepReport()
    endings = [status.state(each, "terminated") for each in before]
    if stored.steps.are_named:
        # Steps that an annotation names may all stay until the pod goes, as GitLab's do.
        endings = [each for each in endings if each.get("exitCode") == 0 and not status.deleted_at]
    if said.skipped or any(each.get("exitCode") != 0 for each in endings):
        # If the kubelet has lost the containers, only its message tells whose turn it was.
        named = life.shortage and life.shortage.using and not usable_time(ended, "startedAt")
        return Life(incomplete=True, shortage=life.shortage) if named else UNEVENTFUL
    # A step looks for the end of the others once a second. It can write its own message, so that
    # is not believed to be earlier than the container.
    turn = max((usable_time(each, "finishedAt") or 0 for each in endings), default=0) + 1
    start = life.start and max(life.start, said.started_at or turn)
    return life._replace(start=start, incomplete=life.incomplete or said.failed)


def _kill(stored: StoredPod, container: Container, ended: Json) -> Shortage | None:
    at = usable_time(ended, "finishedAt")
    if ended.get("reason") == "OOMKilled":
        return Shortage("oom-killed", at or 0)
    if at is None or ended.get("exitCode") != _KILLED or _is_aborted(stored):
        return None
    stopped = at >= (stored.status.deleted_at or math.inf) or _outlived_the_work(
        stored, container, at
    )
    return None if stopped else Shortage("killed", at)


def _eviction(stored: StoredPod, name: str) -> Shortage | None:
    status = stored.status
    message, ended = status.fields.get("message") or "", status.state(name, "terminated")
    if status.fields.get("reason") != "Evicted" or _EVICTED_FOR_MEMORY not in message:
        return None
    using = dict(_USE_AT_EVICTION.findall(message)).get(name)
    # A container that had completed had no part in it. One that exits with 0 when told may have.
    if using is None and ended.get("exitCode") == 0:
        return None
    # The kubelet often removes an evicted container before it has read when that ended.
    at = usable_time(ended, "finishedAt") or status.since(_DISRUPTED) or 0
    return Shortage("evicted", at, in_mib(parse_quantity(using)))
