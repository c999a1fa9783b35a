"""Learning from pods that really run. It needs a kubelet and `controller.learn.enabled`, with
metrics-server or a Prometheus that scrapes the kubelet: see `make cluster-test`."""

import contextlib

import pytest

from policies import parse_quantity
from tests.harness.kubelet import PATIENCE_SECONDS, RealPod, patiently, shell
from tests.harness.processes import eventually
from tests.support.builders import container, pod, record_of, size_of, sizes

pytestmark = pytest.mark.usefixtures("kubelet")

# Long enough for several samples, where they are 15 s apart.
STEP_SECONDS = 60
# As Tekton's entrypoint does, it waits for its turn and reports when that came. dd holds its
# buffer until the pipe closes.
STEP = """
until [ {index} = 0 ] || [ -e /turns/$(({index} - 1)) ]; do sleep 1; done
echo '[{{"key":"StartedAt","value":"'$(date -u +%FT%TZ)'","type":3}}]' >/dev/termination-log
dd if=/dev/zero bs={mib}M count=1 | sleep {seconds}
touch /turns/{index}
"""


def task(*peaks):
    """Its steps use these MiB in turn."""
    steps = (
        container(
            f"step-{index}",
            "50m",
            "512Mi/512Mi",
            volumeMounts=[{"name": "turns", "mountPath": "/turns"}],
            **shell(STEP.format(index=index, mib=mib, seconds=STEP_SECONDS)),
        )
        for index, mib in enumerate(peaks)
    )
    return pod(
        *steps,
        labels={"tekton.dev/taskRun": "build-run", "tekton.dev/task": "build"},
        restartPolicy="Never",
        volumes=[{"name": "turns", "emptyDir": {}}],
    )


TASK = task(60, 30)


def run_to_the_end(kube, namespace, times):
    """As many run at once as the nodes have room for. Returns the pods as they were created."""
    with contextlib.ExitStack() as stack:
        pods = [stack.enter_context(RealPod(kube, TASK, namespace)) for _ in range(times)]

        def phases():
            now = {each.get()["status"]["phase"] for each in pods}
            return now <= {"Succeeded", "Failed"} and now

        assert eventually(phases, PATIENCE_SECONDS * (times + 1), pause=2) == {"Succeeded"}
    return [each.created for each in pods]


def test_a_task_is_sized_by_its_runs_until_one_of_them_is_killed(kube):
    if not kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok:
        pytest.skip("needs controller.learn.enabled")
    namespace = kube.namespace({"mode": "enforce", "profile": "ci"})
    patiently(lambda: record_of(kube.create(TASK, namespace, dry_run=True).body))

    def reasons(stored):
        changes = record_of(stored)["changes"]
        return [each["why"] for each in changes if each["policy"] == "right-size"]

    def learned_from_all():
        found = reasons(kube.create(TASK, namespace, dry_run=True).body)
        return sum(why.startswith("4 runs peaked at") for why in found) == 2

    first, *_ = run_to_the_end(kube, namespace, 4)
    patiently(learned_from_all)
    (fifth,) = run_to_the_end(kube, namespace, 1)

    print(kube.kubectl("get", "usagehistories", "-n", namespace).stdout, *reasons(fifth), sep="\n")
    requests, limits = zip(*(each.split("/") for each in sizes(fifth, "memory")), strict=True)
    assert size_of(first["spec"]["containers"][0], "memory") == "512Mi/512Mi"
    assert parse_quantity("150Mi") < sum(map(parse_quantity, requests)) < parse_quantity("200Mi")
    assert limits == ("512Mi", "512Mi")
    assert sum("4 runs peaked at" in why for why in reasons(fifth)) == 2

    def rolled_back():
        stored = kube.create(TASK, namespace, dry_run=True).body
        return sizes(stored, "memory") == ["512Mi/512Mi", "0/512Mi"] and stored

    def events():
        found = kube.get(f"/api/v1/namespaces/{namespace}/events")["items"]
        return [each["message"] for each in found if each["reason"] == "SizeRolledBack"]

    # The first step outgrows its limit at once, and the second waits for it for ever.
    with RealPod(kube, task(600, 30), namespace) as spiking:
        following, (message,) = patiently(rolled_back), patiently(events)
        assert spiking.get()["status"]["phase"] == "Running"

    table = kube.kubectl("get", "usagehistories", "-n", namespace).stdout
    print(table, message, sep="\n")
    for told in (str(record_of(following)), message, table):
        assert "step-0 was OOM-killed" in told
