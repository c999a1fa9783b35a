"""podfit in a very large cluster: at rest, while it changes, and while it is listed again."""

import asyncio
import contextlib
import json
import os
import time
from datetime import datetime
from pathlib import Path
from random import Random

from hack.bench.contenders import NULL, PODFIT, RULE, Arena
from hack.bench.manifests import autoscaled, service_pod
from hack.bench.population import Population
from hack.bench.report import MOST_TIMES_NULL, has_patch, one_column, p99_ms
from tests.harness.processes import memory_mib

_REVIEWS_PER_SECOND = 200
_WATCHED = 9
_NICENESS = 10
# Makes the version of every watched kind an old one.
_ANY_WRITE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "any-"}}


async def run(directory, effort):
    with contextlib.ExitStack() as stack:
        cluster = Population(stack, directory, int(5000 * effort))
        cluster.start_podfit()
        process, requests = cluster.podfit.process, cluster.reviews()
        relisting = await _relist(cluster, requests)
        peak = memory_mib(process)["peak"]

        cluster.add_autoscalers()
        quiet = await _review_for(cluster, requests, 5)
        changing, changes = await asyncio.gather(
            _review_for(cluster, requests, 5), cluster.api.pace(cluster.changes(), 100, 5)
        )
        assert all(reply.status == 200 for reply in changes)
        relisting += await _relist(cluster, requests)
        ratio = await _added_time(cluster, 15 * effort)
        peak_with_autoscalers = memory_mib(process)["peak"]

    # A pod that is left as written is quick, and would flatter the p99.
    unsized = sum(not has_patch(each) for each in (*quiet, *changing, *relisting))
    figures = {
        "Seconds from start to ready": (cluster.seconds_to_ready, 15),
        "Peak MiB": (peak, 128),
        "Peak MiB with the autoscalers": (peak_with_autoscalers, 140),
        f"Time added with the autoscalers, x {NULL}": (ratio, MOST_TIMES_NULL),
        "p99 at rest, ms": p99_ms(quiet),
        "p99 under 100 changes a second, ms": (p99_ms(changing), 100),
        "p99 during relists, ms": (p99_ms(relisting), 100),
        "Reviews during relists": len(relisting),
        "Reviews left as written": (unsized, 0),
    }
    return one_column("A large cluster", figures)


async def _added_time(cluster, seconds):
    """Both kinds of autoscaler aim at the pod's workload, and leave its limits to podfit."""
    kube, random = cluster.plane.kube, Random(1)
    with Arena(cluster.plane) as arena:
        cluster.podfit.register(kube)
        arena.add(PODFIT, kube.namespace(RULE, *autoscaled("shop")))
        added = await arena.added_ms(lambda: service_pod(random), seconds)
    return added[PODFIT] / added[NULL]


async def _review_for(cluster, requests, seconds):
    return await cluster.endpoint.pace(requests, _REVIEWS_PER_SECOND, seconds)


async def _relist(cluster, requests):
    """A new API server answers 410 for every version from before its start."""
    plane, podfit = cluster.plane, cluster.podfit
    plane.kube.create(_ANY_WRITE, "default")
    earlier = cluster.start_next_api_server()
    seen, replies, deadline = len(podfit.process.output()), [], time.monotonic() + 300
    _yield_the_processor(plane.apiserver)
    asyncio.get_running_loop().call_later(0.5, earlier.popen.kill)  # Once reviews are flowing.
    while len(restored := _logged(podfit, seen, "cache restored")) < _WATCHED:
        assert time.monotonic() < deadline, f"only {list(restored)} were restored"
        replies += await _review_for(cluster, requests, 5)
    earlier.kill()
    expired = _logged(podfit, seen, "too old resource version")
    assert len(expired) == _WATCHED, f"only {list(expired)} were listed again"
    began, ended = min(_logged(podfit, seen, "cache interrupted").values()), max(restored.values())
    return [each for each in replies if began < each.sent_at < ended]


def _logged(podfit, seen, text):
    """By resource, when a line first held the text."""
    lines = podfit.process.output()[seen:].splitlines(keepends=True)
    entries = (json.loads(line) for line in reversed(lines) if text in line and "\n" in line)
    return {e["resource"]: datetime.fromisoformat(e["time"]).timestamp() for e in entries}


def _yield_the_processor(process):
    """A real API server has a machine of its own, and does not take podfit's processor."""
    for thread in Path(f"/proc/{process.popen.pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, int(thread.name), _NICENESS)
