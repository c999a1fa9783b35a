"""When each container of a pod worked, and whether it ran out of memory."""

import re
from typing import Literal, NamedTuple

from policies.core.model.capacity import in_mib
from policies.core.model.quantity import parse_quantity
from policies.core.model.times import usable_time
from policies.core.model.workload import is_service
from policies.core.stored.pod import StoredPod
from policies.core.stored.status import Status
from policies.core.systems import origin_of
from policies.core.systems.system import StepReport

_EVICTED_FOR_MEMORY = "low on resource: memory"
_USE_AT_EVICTION = re.compile(r"Container (\S+) was using ([0-9]{1,15}(?:[KMGT]i)?),")
# The exit codes of a container that SIGKILL or SIGTERM has stopped.
_STOPPED = (137, 143)
_DISRUPTED = "DisruptionTarget"


class Shortage(NamedTuple):
    """An OOM kill, or an eviction for memory."""

    cause: Literal["killed", "evicted"]
    at: float
    # The MiB that it was using, if the kubelet says.
    using: int = 0


class Life(NamedTuple):
    """What became of one container."""

    # When it began and ended its work. None if it did not work, or did not finish that work.
    start: float | None = None
    end: float | None = None
    shortage: Shortage | None = None


UNEVENTFUL = Life()


def ends_when_deleted(stored: StoredPod) -> bool:
    """Whether deleting it is how its work ends, as for the pods of a GitLab runner."""
    system, _ = origin_of(stored.pod)
    return system.ends_by_deletion(stored.pod) and not stored.status.condition(_DISRUPTED)


def read_lives(stored: StoredPod) -> dict[str, Life]:
    """By name, for the containers that have started."""
    status, lives = stored.status, {}
    for name in stored.pod.by_name:
        state = status.state(name, "running") or status.state(name, "terminated")
        if state or status.containers.get(name, {}).get("lastState"):
            shortage = _oom_kill(status, name) or _eviction(status, name)
            lives[name] = Life(shortage=shortage) if shortage else UNEVENTFUL
            if not is_service(stored.pod) and _is_whole(stored, name):
                start, end = usable_time(state, "startedAt"), usable_time(state, "finishedAt")
                lives[name] = Life(start, end, shortage)
    steps = stored.steps
    for index, step in enumerate(steps.containers):
        if step.name in lives:
            before = [each.name for each in steps.before(index)]
            lives[step.name] = _in_its_turn(stored, step.name, lives[step.name], before)
    return lives


def _is_whole(stored: StoredPod, name: str) -> bool:
    """Whether it has completed, or still may."""
    status = stored.status
    ended, deleted_at = status.state(name, "terminated"), status.deleted_at
    dismissed = deleted_at is not None and ends_when_deleted(stored)
    # Sidecars of a run that succeeds are stopped with a signal, which is no failure.
    code, end = ended.get("exitCode"), usable_time(ended, "finishedAt")
    completed = not code or status.phase == "Succeeded" or (dismissed and code in _STOPPED)
    # A program that is told to stop early may well exit with 0.
    cancelled = end and deleted_at and end >= deleted_at and not dismissed
    return completed and not cancelled and not status.condition(_DISRUPTED)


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
        return Life(shortage=life.shortage) if named else UNEVENTFUL
    if life.start is None or said.failed:
        return Life(shortage=life.shortage)
    # A step looks for the end of the others once a second. It can write its own message, so that
    # is not believed to be earlier than the container.
    turn = max((usable_time(each, "finishedAt") or 0 for each in endings), default=0) + 1
    return life._replace(start=max(life.start, said.started_at or turn))


def _oom_kill(status: Status, name: str) -> Shortage | None:
    for which in ("state", "lastState"):
        if (ended := status.state(name, "terminated", which)).get("reason") == "OOMKilled":
            return Shortage("killed", usable_time(ended, "finishedAt") or 0)
    return None


def _eviction(status: Status, name: str) -> Shortage | None:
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
