"""The scenes of the demo. Each acts on the cluster, and prints what the cluster made of it."""

import time

from hack.demo import show
from hack.demo.cluster import CONTEXT, DAYS, SPEED
from hack.demo.services import SERVICES, STORY_NAMESPACE
from tests.harness.processes import eventually
from tests.support.builders import record_of
from tests.support.lifetimes import stamp
from webhook.cli.terminal import say

KILLED = "api"
_NAMESPACE = f"/api/v1/namespaces/{STORY_NAMESPACE}"
_PATIENCE_SECONDS = 180


def tell(cluster, page):
    introduce()
    report(cluster, page)
    shrink(cluster)
    kill(cluster)


def introduce():
    say()
    say("Kubernetes' control plane, Prometheus and podfit.", "good", label="Real:       ")
    say(
        f"The nodes and their kubelets, so no container runs. The {len(SERVICES)} services and "
        f"their {DAYS} days of use are made up, and so is every saving below. podfit's controller "
        f"runs {SPEED} times faster than its default pace.",
        "warning",
        label="Simulated:  ",
    )


def report(cluster, page):
    show.scene(
        "1. A report, before anything is installed",
        "podfit only reads the cluster and its Prometheus.",
    )
    source = "--prometheus", cluster.variables["PROMETHEUS"]
    prices = "--price", "cpu=0.03,memory=0.004,currency=USD"
    show.command(cluster, "podfit", "audit", "-A", *source)
    say()
    show.command(cluster, "podfit", "report", page, "-A", *source, *prices, "--context", CONTEXT)


def shrink(cluster):
    show.scene(
        "2. Label a namespace, and its running pods shrink",
        "Installing the chart, with controller.learn and controller.resize enabled...",
    )
    cluster.install()
    labels = "podfit.io/mode=enforce", "podfit.io/right-size=true"
    show.command(cluster, "kubectl", "label", "namespace", STORY_NAMESPACE, *labels)
    _wait(lambda: all(map(_is_lowered, _pods(cluster))))
    say()
    show.requests(_pods(cluster))
    say()
    show.event(_event(cluster, "RequestsLowered"))


def kill(cluster):
    victim = _pods(cluster, labelSelector=f"app={KILLED}")[0]
    show.scene(
        "3. One is killed, and its service goes back",
        f"The simulated kubelet reports that {victim['metadata']['name']} ran out of memory.",
    )
    _report_oom_kill(cluster.kube, victim)
    show.event(_event(cluster, "SizeRolledBack"))
    _wait(lambda: all(map(_is_as_written, _pods(cluster, labelSelector=f"app={KILLED}"))))
    say()
    show.requests(_pods(cluster))


def _report_oom_kill(kube, pod):
    (status,) = pod["status"]["containerStatuses"]
    now = stamp(time.time())
    ending = {"exitCode": 137, "reason": "OOMKilled", "finishedAt": now}
    restarted = status | {
        "restartCount": 1,
        "lastState": {"terminated": ending | status["state"]["running"]},
        "state": {"running": {"startedAt": now}},
    }
    path = f"{_NAMESPACE}/pods/{pod['metadata']['name']}/status"
    kube.patch(path, {"status": {"containerStatuses": [restarted]}})


def _is_lowered(pod):
    return _is_settled(pod) and bool((record_of(pod) or {}).get("changes"))


def _is_as_written(pod):
    return _is_settled(pod) and not (record_of(pod) or {}).get("changes")


def _is_settled(pod):
    """Whether podfit has seen the kubelet carry out the last resize."""
    return "open" not in (record_of(pod) or {}).get("resizes", {})


def _pods(cluster, **query):
    return cluster.kube.get(f"{_NAMESPACE}/pods", **query)["items"]


def _event(cluster, reason):
    about = f"reason={reason},involvedObject.name={KILLED}"
    return _wait(lambda: cluster.kube.get(f"{_NAMESPACE}/events", fieldSelector=about)["items"])[0]


def _wait(condition):
    return eventually(condition, _PATIENCE_SECONDS, pause=0.2)
