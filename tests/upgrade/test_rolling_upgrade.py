"""From the last release to this checkout, under a real kubelet. See `make upgrade-test`."""

import contextlib
import os
import subprocess
import time
from collections import Counter

import pytest

from policies.core.model.times import DAY
from policies.right_size.naming import history_name
from tests.harness.chart import CHART, helm, succeeded
from tests.harness.kube import BorrowedKube
from tests.harness.kubelet import GATE, IDLE, RealPod, enforcing_namespace, patiently
from tests.harness.pod_stream import LABELS, LIMIT_RANGE, PodStream
from tests.harness.tools import ROOT
from tests.support.builders import container, pod, sizes
from tests.support.usage import stamp

pytestmark = pytest.mark.skipif("UPGRADE_KUBECONFIG" not in os.environ, reason="needs a kubelet")

NAME = "podfit"
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
ON = {"enabled": True}
# A replica that shares one slow CPU with two starting pods can take over the default 3 s to answer.
# That is not the gap between two replicas that this test looks for.
WEBHOOK = {"replicas": 1, "webhook": {"timeoutSeconds": 20}}
CONTROLLER = {"controller": {"startupBoost": ON, "spareCapacity": ON, "learn": ON}}
RESIZING = {"controller": {"resize": ON, "interval": "2s"}}
WEB = pod(container("app", "100m/1", "256Mi/512Mi", **IDLE))
BOOSTED = pod(container("app", "20m/500m", **IDLE), readinessGates=[{"conditionType": GATE}])


@pytest.fixture
def kube():
    borrowed = BorrowedKube(os.environ["UPGRADE_KUBECONFIG"])
    found = borrowed.get(CONFIGURATIONS, labelSelector="app.kubernetes.io/name=podfit")["items"]
    assert not found, "podfit is installed already, and would hide the reviews that are lost"
    yield borrowed
    borrowed.clean_up()


@pytest.fixture
def old_chart(tmp_path):
    archive = ["git", "archive", os.environ["UPGRADE_FROM"], "charts/podfit"]
    files = subprocess.run(archive, cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], input=files, cwd=tmp_path, check=True)
    return tmp_path / "charts" / "podfit"


def image(reference):
    repository, _, tag = reference.rpartition(":")
    return {"image": {"repository": repository, "tag": tag}}


def running_images(kube):
    pods = kube.get(f"/api/v1/namespaces/{NAME}/pods")["items"]
    return [each["spec"]["containers"][0]["image"] for each in pods]


def review_path(kube):
    configuration = kube.get(f"{CONFIGURATIONS}/{NAME}")
    return configuration["webhooks"][0]["clientConfig"]["service"]["path"]


def history_in_format_1():
    """Of WEB, with the sizes that 0.2.0 works out for four days of 10m and 20Mi."""
    ends = [int(time.time()) // DAY * DAY - 1 - DAY * back for back in reversed(range(4))]

    def entry(written, used, unit, request):
        lines = "".join(f"{end} {stamp(end)[:10]} {DAY} {used}\n" for end in ends)
        sizes = {"measured": 4, "within": 4, "used": f"{used}{unit}", "request": request}
        return {"written": written, "writtenAt": stamp(ends[0]), **sizes, "measurements": lines}

    app = {"cpu": entry("100m", 10, "m", "21m"), "memory": entry("256Mi", 20, "Mi", "149Mi")}
    spec = {"format": 1, "workload": "Pod/pod", "service": True, "updated": stamp(ends[-1])}
    return {
        "apiVersion": "podfit.io/v1",
        "kind": "UsageHistory",
        "metadata": {"name": history_name("Pod/pod")},
        "spec": spec | {"containers": [{"name": "app", **app}]},
    }


def held(real_pod):
    return real_pod.get()["status"]["containerStatuses"][0]["resources"]["requests"]


def test_a_rolling_upgrade_loses_no_review_boost_history_or_sized_pod(kube, old_chart):
    old, new = os.environ["UPGRADE_OLD_IMAGE"], os.environ["UPGRADE_NEW_IMAGE"]
    where = ("--kubeconfig", kube.kubeconfig, "--namespace", NAME, "--wait", "--timeout=10m")
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAME}})

    with contextlib.ExitStack() as stack:
        stack.callback(helm, "uninstall", NAME, *where)
        # One after the other: on a slow node, the two together outlast the old startup probes.
        for values in (WEBHOOK, WEBHOOK | CONTROLLER):
            succeeded(
                helm("upgrade", "--install", NAME, old_chart, *where, values=values | image(old))
            )
        # Helm does not wait for a replaced pod to go.
        patiently(lambda: running_images(kube) == [old] * 2)
        namespace = enforcing_namespace(kube, {"startup-boost.timeout": "1h"}, BOOSTED)
        boosted = stack.enter_context(RealPod(kube, BOOSTED, namespace))
        boosted.wait_until_running()
        assert boosted.cgroup("cpu.max") == "100000 100000"

        shop = kube.namespace({"mode": "enforce", "right-size": "true"})
        history = kube.path(kube.create(history_in_format_1(), shop).body)

        def next_memory():
            return sizes(kube.create(WEB, shop, dry_run=True).body, "memory")

        patiently(lambda: next_memory() == ["149Mi/512Mi"])
        web = stack.enter_context(RealPod(kube, WEB, shop))
        web.wait_until_running()

        with PodStream(kube, kube.namespace(LABELS, LIMIT_RANGE), pause=0.5) as stream:
            stream.wait_for("sized", count=10)
            start = len(stream.results)
            # With --reuse-values, the new chart gets no default for a value that is new.
            values = image(new) | RESIZING
            succeeded(helm("upgrade", NAME, CHART, "--reuse-values", *where, values=values))
            patiently(lambda: running_images(kube) == [new] * 2)
            patiently(lambda: review_path(kube).startswith("/mutate/"))
            stream.wait_for("sized", count=10)
        boosted.open_gate()
        boosted.wait_until_boost_ends()

        results = Counter(stream.results[start:])
        print(f"Reviews during the upgrade: {dict(results)}")
        assert list(results) == ["sized"]
        assert boosted.cgroup("cpu.max") == "50000 100000"

        # The four old days go on counting, now with this release's margin.
        patiently(lambda: kube.get(history)["spec"]["format"] == 2)
        patiently(lambda: next_memory() == ["38Mi/512Mi"])
        kube.patch(
            f"/api/v1/namespaces/{shop}", {"metadata": {"labels": {"podfit.io/mode": "off"}}}
        )
        patiently(lambda: held(web) == {"cpu": "100m", "memory": "256Mi"})
        assert web.get()["status"]["containerStatuses"][0]["restartCount"] == 0
