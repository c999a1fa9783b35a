"""Usage histories for tests, made by the code that the controller uses."""

import itertools
import time
from datetime import UTC, datetime

from policies import DAY, is_service
from policies.core.model.parsing import read_pod
from policies.core.stored.pod import StoredPod
from policies.core.systems import workload_of
from policies.right_size.history import History, Observation
from policies.right_size.measurement import Measurement
from policies.right_size.series import Subject
from webhook.measuring.pods import read_observed_pod


def history_of(manifest, uses, *, times=4, namespace="team", ago=0, harm=(), **measurement):
    """The UsageHistory of a pod whose containers each used `(millicores, MiB)`, by name.

    It holds that many runs of a minute, or whole days. The last ended `ago` seconds ago. Other
    arguments are fields of each measurement, and `replicas` is how many pods used that together.
    """
    pod, now = read_pod(manifest), int(time.time()) - ago
    history, replicas = History(str(workload_of(pod))), measurement.pop("replicas", 0)
    for index, (name, (cpu, memory)) in itertools.product(range(times), uses.items()):
        daily = is_service(pod) and pod.by_name[name].role != "init"
        end, seconds = (now // DAY * DAY - index * DAY - 1, DAY) if daily else (now - index, 60)
        base = Measurement(end, f"n{index}", seconds, None, **measurement)
        for resource, measured in (
            ("cpu", base._replace(used=cpu, floor=0, limit=0, resident=0)),
            ("memory", base._replace(used=memory, start=0)),
        ):
            written = pod.by_name[name].request(resource)
            measured = measured._replace(total=replicas * (measured.used or 0))  # noqa: PLW2901
            history.add([Observation(Subject(name, resource, daily), written, 0, measured)], now)
    history.add((), now, harm)
    return history.manifest(namespace, now)


def series_of(spec, resource="memory", container="app"):
    """The last of a stored history's series for this container and resource."""
    return [s for s in spec["series"] if (s["container"], s["resource"]) == (container, resource)][
        -1
    ]


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def running(start):
    return {"running": {"startedAt": stamp(start)}}


def ended(start, end, exit_code=0, **fields):
    times = {"startedAt": stamp(start), "finishedAt": stamp(end)}
    return {"terminated": {"exitCode": exit_code, **times, **fields}}


def oom_killed(start, end):
    return ended(start, end, 137, reason="OOMKilled")


def status_with(manifest, *states, **fields):
    """What a kubelet reports of a pod whose containers are in these states."""
    codes = [state.get("terminated", {}).get("exitCode") for state in states]
    common = {"imageID": "", "restartCount": 0}
    return {
        "phase": "Running" if None in codes else "Failed" if any(codes) else "Succeeded",
        "containerStatuses": [
            common
            | {
                "name": each["name"],
                "image": each["image"],
                "state": state,
                "ready": "running" in state,
            }
            for each, state in zip(manifest["spec"]["containers"], states, strict=True)
        ],
        **fields,
    }


def observed(manifest, status, created=0, **metadata):
    """What the learning job keeps of the pod once it is stored, with this status."""
    stored = {"namespace": "team", "name": "pod", "uid": str(created)}
    stored["creationTimestamp"] = stamp(created)
    metadata = manifest["metadata"] | stored | metadata
    return read_observed_pod(StoredPod(manifest | {"metadata": metadata, "status": status}))


def scraped(namespace, pod, container, start, end, use, step=15):
    """cAdvisor's two series. `use` gives `(millicores, MiB)` for a Unix time."""
    labels = {"namespace": namespace, "pod": pod, "container": container}
    times = range(int(start), int(end), step)
    cpu = itertools.accumulate(use(at)[0] / 1000 * step for at in times)
    return [
        ("container_cpu_usage_seconds_total", labels, list(zip(times, cpu, strict=True))),
        ("container_memory_working_set_bytes", labels, [(at, use(at)[1] * 2**20) for at in times]),
    ]
