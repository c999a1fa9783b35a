"""The scenes of the demo. Each creates pods and prints what the cluster made of them."""

import time

from hack.demo import show
from hack.demo.cluster import RULE
from policies.core.model.times import read_time
from tests.controller.cluster import events
from tests.harness.processes import eventually
from tests.harness.scheduling import count_bound
from tests.support.builders import container, node, pod, record_of
from tests.support.commands import autoscaler, controller
from tests.support.lifetimes import report_life
from webhook.cli.terminal import say

COPIES = 10
RUNS = 4
USE = ("600m", "900Mi")
# CPU is reported as an average over this time, so a run must seem at least this long.
CPU_WINDOW_SECONDS = 15
MONTH_SECONDS = 30 * 86_400


def tell(kube, metrics):
    add_namespace(kube, "ci", mode="enforce")
    add_namespace(kube, "releases", mode="enforce", profile="ci")
    add_namespace(kube, "shop", mode="enforce", profile="overcommit")
    kube.create(autoscaler("api"), "shop")
    fold(kube)
    rule(kube)
    autoscaled(kube)
    learned(kube, metrics)
    savings(kube)


def fold(kube):
    show.scene(
        "1. CI steps take turns, yet their pod reserves the sum",
        "A Tekton task has two steps of 1 CPU and 2Gi each.",
    )
    steps = [container(f"step-{name}", "1/2", "2Gi/4Gi") for name in ("build", "test")]
    add_namespace(kube, "without-podfit")
    placed = []
    for namespace in ("without-podfit", "ci"):
        kube.add_node(node(namespace, "8", "32Gi", labels={"for": namespace}))
        manifest = task_pod("build", *steps, nodeSelector={"for": namespace})
        eventually(lambda manifest=manifest: record_of(dry_run(kube, manifest, "ci")))
        placed.append(count_bound(kube, namespace, manifest, COPIES))
    show.record(pods_of(kube, "ci")[0])
    kube.request("DELETE", "/api/v1/namespaces/without-podfit")
    say()
    say(
        f"Of {COPIES} such pods, the scheduler placed {placed[0]} on a node of 8 CPUs without "
        f"podfit, and {placed[1]} with it.",
        "good",
    )


def rule(kube):
    show.scene(
        "2. A rule keeps podfit off what is not yours",
        "The namespace shop has the profile overcommit, which sets requests to a share of limits. "
        f"The rule {RULE['name']} skips every istio-proxy.",
    )
    web = pod(container("app", "2/2", "4Gi/4Gi"), container("istio-proxy", "500m/500m"))
    deployment = kube.create(controller(web, name="web", replicas=3), "shop").body
    show.record(replicas_of(kube, deployment)[0])
    say()
    (message,) = eventually(lambda: events(kube, deployment))["Resized"]
    say("The team reads this in `kubectl describe deployment web`:")
    say(message, "good", indent=2)


def autoscaled(kube):
    show.scene(
        "3. A change that would backfire is withheld",
        "An autoscaler keeps the Deployment api at 70% of its CPU request, so a lower request "
        "would only bring more replicas.",
    )
    api = controller(pod(container("app", "2/2", "4Gi/4Gi")), name="api", replicas=2)
    show.record(replicas_of(kube, kube.create(api, "shop").body)[0])


def learned(kube, metrics):
    show.scene(
        "4. Sizes are learned from use",
        "A task asks for 4 CPUs and 8Gi. Nothing really runs here, so its use is simulated: a "
        f"stand-in for metrics-server reports {USE[0]} and {USE[1]} for {RUNS} short runs. "
        "podfit's controller measures them, and the next run gets:",
    )
    manifest = task_pod("package", container("step-package", "4", "8Gi/8Gi"))
    runs = [kube.create(manifest, "releases").body for _ in range(RUNS)]
    for each in runs:
        metrics.keep_using(each, {"step-package": USE})
    starts = [
        eventually(lambda each=each: kube.get(kube.path(each))["status"].get("startTime"))
        for each in runs
    ]
    metrics.wait_for_polls(runs[0], 4)
    for each, start in zip(runs, starts, strict=True):
        report_life(kube, each, read_time(start) - CPU_WINDOW_SECONDS, time.time())
    eventually(lambda: f"{RUNS} runs" in str(record_of(dry_run(kube, manifest, "releases"))))
    stored = kube.create(manifest, "releases").body
    eventually(lambda: kube.get(kube.path(stored))["status"]["phase"] == "Running")
    show.record(stored)


def savings(kube):
    show.scene(
        "5. What it saved",
        "The time is simulated too: the running pods are made to look 30 days old.",
    )
    for namespace in ("ci", "releases", "shop"):
        for each in pods_of(kube, namespace):
            if each["status"]["phase"] == "Running":
                report_life(kube, each, time.time() - MONTH_SECONDS)
    show.command(kube, "savings", "-A", "--by", "workload", "--price", "cpu=0.03,memory=0.004")


def add_namespace(kube, name, **labels):
    metadata = {"name": name, "labels": {f"podfit.io/{key}": labels[key] for key in labels}}
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    eventually(lambda: kube.get(f"/api/v1/namespaces/{name}/serviceaccounts/default"))


def task_pod(task, *steps, **spec):
    labels = {"tekton.dev/task": task, "tekton.dev/taskRun": f"{task}-run"}
    return pod(*steps, labels=labels, restartPolicy="Never", **spec)


def dry_run(kube, manifest, namespace):
    return kube.create(manifest, namespace, dry_run=True).body


def pods_of(kube, namespace, **query):
    items = kube.get(f"/api/v1/namespaces/{namespace}/pods", **query)["items"]
    return [each | {"apiVersion": "v1", "kind": "Pod"} for each in items]


def replicas_of(kube, deployment):
    metadata = deployment["metadata"]
    eventually(lambda: kube.get(kube.path(deployment))["status"].get("readyReplicas"))
    return pods_of(kube, metadata["namespace"], labelSelector=f"app={metadata['name']}")
