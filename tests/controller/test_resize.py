"""The resize job with the chart's rights, a real API server and the real HPA controller."""

import json
import time

import pytest
from click.testing import CliRunner

from tests.controller.cluster import running_controller
from tests.controller.histories import learning_release
from tests.harness.autoscaling import Autoscaling
from tests.harness.kube import Kube
from tests.harness.processes import eventually
from tests.harness.tools import MINOR
from tests.support.builders import container, node, pod, record_of, sizes
from tests.support.commands import autoscaler, controller
from tests.support.lifetimes import status_of
from tests.support.running import report_sizes, service
from tests.support.usage import history_of, running
from webhook.check.resizing import check_resizing
from webhook.cli.audit.command import audit as audit_command
from webhook.cluster.api import Api
from webhook.config.installation import Service

pytestmark = pytest.mark.skipif(MINOR < 33, reason="pods/resize came with Kubernetes 1.33")

APP = container("app", "2/4", "1Gi/2Gi")
STRATEGIC = "application/strategic-merge-patch+json"
ON = {"enabled": True}


@pytest.fixture(scope="module")
def autoscaling(plane, kube, tmp_path_factory):
    worker = kube.add_node(node("resizing", "64"))
    with (
        learning_release(plane, tmp_path_factory.mktemp("resize"), resize=ON) as release,
        Autoscaling(plane, tmp_path_factory.mktemp("metrics")) as autoscaling,
        running_controller(release, "--interval=100ms"),
    ):
        yield autoscaling
    kube.delete(kube.path(worker))


class Web:
    """A Deployment that was running before podfit was turned on. The test is its kubelet."""

    def __init__(self, kube, autoscaling, *objects, replicas):
        self.kube, self.namespace = kube, kube.namespace({}, *objects)
        manifest = controller(pod(APP, nodeName="resizing"), replicas=replicas)
        kube.create(manifest, self.namespace)
        eventually(lambda: len(self.pods()) == replicas)
        for each in self.pods():
            self.report(
                each
                | {"status": status_of(each, an_hour_ago := time.time() - 3600, ready=an_hour_ago)}
            )
        history = history_of(service("web", APP), {"app": (200, 50)}, replicas=replicas)
        history["metadata"]["namespace"] = self.namespace
        kube.create(history, self.namespace)
        autoscaling.set_load(self.namespace, 150 * replicas)

    def label(self, **labels):
        labels = {f"podfit.io/{key.replace('_', '-')}": text for key, text in labels.items()}
        self.kube.patch(f"/api/v1/namespaces/{self.namespace}", {"metadata": {"labels": labels}})

    def pods(self):
        found = self.kube.get(f"/api/v1/namespaces/{self.namespace}/pods")["items"]
        return [each | {"apiVersion": "v1", "kind": "Pod"} for each in found]

    def report(self, stored):
        report_sizes(stored)
        self.kube.patch(f"{self.kube.path(stored)}/status", {"status": stored["status"]})

    def wait_for(self, *expected):
        def reached():
            for each in (pods := self.pods()):
                self.report(each)
            assert sorted(sizes(each)[0] for each in pods) == sorted(expected)
            return not any('"open"' in str(each["metadata"].get("annotations")) for each in pods)

        eventually(reached, seconds=60)

    def events(self, reason):
        found = self.kube.get(f"/api/v1/namespaces/{self.namespace}/events")["items"]
        return [each for each in found if each["reason"] == reason]


def test_a_label_lowers_running_pods_and_off_brings_back_all_that_are_podfits(kube, autoscaling):
    web = Web(kube, autoscaling, replicas=2)
    theirs, ours = web.pods()
    resize = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]}}
    kube.request("PATCH", f"{kube.path(theirs)}/resize", resize, STRATEGIC).checked()

    web.label(mode="enforce", right_size="true")
    web.wait_for("220m/4", "3/4")
    changes = record_of(kube.get(kube.path(ours)))["changes"]
    (event,) = eventually(lambda: web.events("RequestsLowered"))
    web.label(mode="off")
    web.wait_for("2/4", "3/4")

    assert [(each["from"], each["policy"]) for each in changes] == [
        ("2", "right-size"),
        ("1Gi", "right-size"),
    ]
    assert event["involvedObject"]["kind"] == "Deployment"
    assert "requests.cpu of app goes from 2 to 220m" in event["message"]
    assert "somebody else" in web.events("ResizeAwaitsRestart")[0]["message"]
    assert sizes(kube.get(kube.path(ours)), "memory") == ["1Gi/2Gi"]


def test_an_hpa_keeps_its_replicas_with_unequal_requests_and_a_deferred_raise(kube, autoscaling):
    web = Web(kube, autoscaling, autoscaler(minReplicas=2, maxReplicas=20), replicas=2)
    autoscaling.set_load(web.namespace, 400)

    def report_start(at):
        last = web.pods()[-1]
        last["status"]["containerStatuses"][0]["state"] = running(at)
        web.report(last)

    # A container that has only just started is not cut.
    report_start(time.time() + 3600)

    web.label(mode="enforce", right_size="true")
    web.wait_for("315m/4", "2/4")
    assert autoscaling.settled_replicas(web.namespace) == 2
    report_start(time.time() - 3600)
    web.wait_for("315m/4", "315m/4")
    assert autoscaling.settled_replicas(web.namespace) == 2

    web.label(mode="off")
    deferred = {"type": "PodResizePending", "status": "True", "reason": "Deferred"}
    for each in eventually(lambda: all(sizes(p) == ["2/4"] for p in web.pods()) and web.pods()):
        patch = {"status": {"conditions": [deferred]}}
        kube.request("PATCH", f"{kube.path(each)}/status", patch, STRATEGIC).checked()
    eventually(lambda: all(sizes(each) == ["315m/4"] for each in web.pods()))

    assert "taken back: Deferred" in eventually(lambda: web.events("ResizeFailed"))[0]["message"]
    assert autoscaling.settled_replicas(web.namespace) == 2


def test_audit_tells_what_would_change_now_from_what_waits_for_a_restart(kube, autoscaling):
    web = Web(kube, autoscaling, replicas=3)
    resize = {
        "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1900m"}}}]}
    }
    kube.request("PATCH", f"{kube.path(web.pods()[0])}/resize", resize, STRATEGIC).checked()
    flags = ["--kubeconfig", kube.kubeconfig, "-n", web.namespace, "--set", "right-size=true"]

    audit = json.loads(CliRunner().invoke(audit_command, [*flags, "-o", "json"]).stdout)

    assert audit["inPlacePods"] == 2
    assert audit["awaitingRestart"] == [{"why": "somebody else has resized it", "pods": 1}]


def test_check_says_whether_the_cluster_can_resize(kube, autoscaling):
    def found():
        (finding,) = check_resizing(Api(kube.kubeconfig), Service("podfit", "podfit", 443))
        return finding.status, finding.text

    assert found() == ("ok", "The cluster can resize running pods.")
    old = kube.add_node(node("old", "1", kubelet="v1.32.1"))
    status, text = found()
    kube.delete(kube.path(old))
    assert (status, text) == (
        "warn",
        "On 1 node the kubelet is older than 1.33, and cannot resize.",
    )


def test_the_controller_may_change_only_requests_and_its_record(kube, autoscaling):
    (stored,) = Web(kube, autoscaling, replicas=1).pods()
    account = Kube(kube.kubeconfig)
    account.http.headers["Impersonate-User"] = "system:serviceaccount:podfit:podfit-controller"

    def allows(subresource, patch):
        path = f"{kube.path(stored)}{subresource}"
        reply = account.request("PATCH", path, patch, STRATEGIC, dryRun="All")
        assert reply.ok or reply.status == 403, reply.body
        return reply.ok

    def resize(side, resource="cpu", amount="3"):
        resources = {side: {resource: amount}}
        return allows(
            "/resize", {"spec": {"containers": [{"name": "app", "resources": resources}]}}
        )

    def set_metadata(**metadata):
        return allows("/status", {"metadata": metadata})

    assert resize("requests")
    assert set_metadata(annotations={"podfit.io/changes": "{}"})
    assert not resize("limits")
    assert not set_metadata(annotations={"other": "x"})
    assert not set_metadata(labels={"app": None})
    assert not set_metadata(labels={"podfit.io/boosted": "true"})
    assert not set_metadata(finalizers=["example.com/x"])
    assert not allows("/status", {"status": {"phase": "Failed"}})
    assert not allows("", {"metadata": {"annotations": {"podfit.io/changes": "{}"}}})

    kube.patch(kube.path(stored), {"metadata": {"labels": {"podfit.io/boosted": "true"}}})
    assert resize("limits")
    assert set_metadata(labels={"podfit.io/boosted": None})
    assert not resize("limits", "memory", "3Gi")
