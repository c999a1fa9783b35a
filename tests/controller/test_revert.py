"""Startup boosts from admission to their end, with only that job of the chart on."""

import contextlib
import json
import time

import pytest

from tests.controller.cluster import (
    apply,
    events,
    leads,
    report_running,
    running_controller,
    sized_namespace,
)
from tests.harness.faulty_proxy import FaultyProxy
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.harness.tools import MINOR
from tests.support.builders import container, limit_range, node, pod, record_of, sidecar, sizes

pytestmark = pytest.mark.skipif(MINOR < 33, reason="pods/resize came with Kubernetes 1.33")

WEB = pod(container("app", "250m/500m", "1Gi/2Gi"))
BOOST = {"startup-boost": "true"}
STRATEGIC = "application/strategic-merge-patch+json"


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    values = {"controller": {"startupBoost": {"enabled": True}}}
    with Release(plane, tmp_path_factory.mktemp("boost"), values) as release:
        release.start()
        yield release


def create(kube, manifest=WEB, labels=None):
    return kube.create(manifest, sized_namespace(kube, BOOST | (labels or {}), WEB)).body


def is_boosted(stored):
    return "podfit.io/boosted" in stored["metadata"].get("labels", {})


def once_resized(kube, stored):
    return eventually(lambda: sizes(now := kube.get(kube.path(stored))) != sizes(stored) and now)


def report_sizes(kube, stored):
    """As a kubelet that has carried out a resize."""
    status = stored["status"]
    for statuses, key in (("container", "containers"), ("initContainer", "initContainers")):
        pairs = zip(
            status.get(f"{statuses}Statuses", ()), stored["spec"].get(key, ()), strict=False
        )
        for reported, wanted in pairs:
            reported["resources"] = wanted["resources"]
    status["conditions"] = [c for c in status.get("conditions", ()) if "Resize" not in c["type"]]
    patch = {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}}
    kube.patch(f"{kube.path(stored)}/status", patch | {"status": status})


def once_ended(kube, stored):
    def ended():
        report_sizes(kube, now := kube.get(kube.path(stored)))
        return not is_boosted(now) and now

    return eventually(ended)


class TestOneController:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def controller(cls, release):
        with running_controller(release) as controller:
            yield controller

    def test_a_boost_ends_when_the_pod_is_ready(self, kube, controller):
        stored, slow = create(kube), create(kube)
        assert (sizes(stored), is_boosted(stored)) == (["250m/1"], True)

        report_running(kube, slow, ready=False)
        report_running(kube, stored)

        assert sizes(once_ended(kube, stored)) == ["250m/500m"]
        assert eventually(lambda: events(kube, stored)) == {
            "BoostReverted": ["The pod has started: limits.cpu of app is 500m again"]
        }
        assert sizes(kube.get(kube.path(slow))) == ["250m/1"]
        assert controller.metric("podfit_boosts_ended_total", reason="ready") >= 1
        eventually(lambda: controller.metric("podfit_boosted_pods") >= 1)

    def test_a_boost_ends_at_the_deadline_if_the_pod_never_turns_ready(self, kube):
        stored = create(kube, labels={"startup-boost.timeout": "1s"})

        report_running(kube, stored, ready=False)

        assert sizes(stored) == ["250m/1"]
        assert sizes(once_ended(kube, stored)) == ["250m/500m"]
        assert "timed out after 1s" in eventually(lambda: events(kube, stored))["BoostReverted"][0]

    @pytest.mark.parametrize(
        ("kind", "reason"), [("PodResizePending", "Infeasible"), ("PodResizeInProgress", "Error")]
    )
    def test_a_resize_that_the_kubelet_refuses_is_not_called_done(
        self, kube, controller, kind, reason
    ):
        stored = report_running(kube, create(kube))
        refusal = {"type": kind, "status": "True", "reason": reason, "message": "not on this node"}

        once_resized(kube, stored)
        patch = {"status": {"conditions": [refusal]}}
        kube.request("PATCH", f"{kube.path(stored)}/status", patch, STRATEGIC).checked()

        message = f"The kubelet has not resized the pod back: {reason}: not on this node"
        assert eventually(lambda: events(kube, stored)) == {"BoostRevertFailed": [message]}
        eventually(lambda: controller.metric("podfit_boosts_stuck") == 1)
        assert is_boosted(kube.get(kube.path(stored)))

        once_ended(kube, stored)
        eventually(lambda: "BoostReverted" in events(kube, stored))
        eventually(lambda: controller.metric("podfit_boosts_stuck") == 0)

    def test_a_pod_that_waits_for_a_node_keeps_its_limits_boosted_until_it_has_started(self, kube):
        quick = {"startup-boost.timeout": "2s"}
        limits_only = create(kube, labels=quick)
        both = create(kube, labels=quick | {"startup-boost.requests": "true"})

        waiting = [once_resized(kube, both), kube.get(kube.path(limits_only))]

        assert sizes(both) == ["500m/1"]
        assert [(sizes(each), is_boosted(each)) for each in waiting] == [(["250m/1"], True)] * 2
        assert list(eventually(lambda: events(kube, both))) == ["BoostReduced"]
        for each in waiting:
            report_running(kube, each)
            assert sizes(once_ended(kube, each)) == ["250m/500m"]

    def test_a_pod_binds_once_its_boosted_request_is_taken_back(self, kube):
        labels = {"startup-boost.requests": "true", "startup-boost.timeout": "1s"}
        pool = {"pool": "small"}
        taint = {"key": "pool", "value": "small", "effect": "NoSchedule"}
        placement = {"nodeSelector": pool, "tolerations": [taint]}
        small = kube.add_node(node("small", "4", labels=pool, taints=[taint]))
        kube.create(pod(container("app", "3700m"), nodeName="small"), kube.namespace())

        stored = create(kube, pod(container("app", "250m/500m"), **placement), labels)

        bound = eventually(lambda: "nodeName" in (p := kube.get(kube.path(stored)))["spec"] and p)
        assert (sizes(stored), sizes(bound)) == (["500m/1"], ["250m/1"])
        kube.delete(kube.path(small))

    def test_a_waiting_pod_loses_its_whole_boost_where_a_limit_range_ties_the_two(self, kube):
        labels = BOOST | {"startup-boost.requests": "true", "startup-boost.timeout": "1s"}
        namespace = kube.namespace(
            labels | {"mode": "enforce"}, limit_range(maxLimitRequestRatio={"cpu": "2"})
        )

        stored = kube.create(WEB, namespace).body

        assert (sizes(stored), sizes(once_ended(kube, stored))) == (["500m/1"], ["250m/500m"])
        assert list(eventually(lambda: events(kube, stored))) == ["BoostReverted"]

    def test_a_guaranteed_pod_and_its_sidecar_go_back(self, kube):
        size = "500m/500m", "1Gi/1Gi"
        manifest = pod(container("app", *size), init=[sidecar("proxy", *size)])
        stored = create(kube, manifest, {"startup-boost.guaranteed": "true"})

        report_running(kube, stored)

        ended = once_ended(kube, stored)
        assert (sizes(stored), sizes(ended)) == (["1/1"] * 2, ["500m/500m"] * 2)
        assert ended["status"]["qosClass"] == "Guaranteed"

    def test_a_pod_goes_back_to_what_the_other_policies_made(self, kube):
        stored = create(kube, pod(container("app", "250m")), {"limit-ratio.cpu": "4"})

        report_running(kube, stored)

        assert (sizes(stored), sizes(once_ended(kube, stored))) == (["250m/2"], ["250m/1"])

    def test_a_manifest_applied_again_neither_ends_nor_renews_a_boost(self, kube):
        namespace = sized_namespace(kube, BOOST, WEB)
        stored = apply(kube, WEB, namespace)

        during = apply(kube, WEB, namespace)
        report_running(kube, stored)
        once_ended(kube, stored)
        after = apply(kube, WEB, namespace)

        assert (sizes(during), is_boosted(during)) == (["250m/1"], True)
        assert (sizes(after), is_boosted(after)) == (["250m/500m"], False)

    def test_a_pod_that_somebody_else_has_resized_is_left_alone(self, kube):
        stored = create(kube)
        resized = {"containers": [{"name": "app", "resources": {"limits": {"cpu": "3"}}}]}

        kube.request("PATCH", f"{kube.path(stored)}/resize", {"spec": resized}, STRATEGIC).checked()
        report_running(kube, stored)

        assert sizes(once_ended(kube, stored)) == ["250m/3"]
        assert list(eventually(lambda: events(kube, stored))) == ["BoostLeftAlone"]

    def test_a_forged_record_raises_nothing(self, kube):
        stored = create(kube)
        record = record_of(stored)
        record["changes"][0]["from"] = "64"
        annotations = {"podfit.io/changes": json.dumps(record)}

        kube.patch(kube.path(stored), {"metadata": {"annotations": annotations}})
        report_running(kube, stored)

        assert sizes(once_ended(kube, stored)) == ["250m/1"]

    def test_a_pod_with_an_unreadable_time_holds_up_no_other(self, kube, controller):
        odd, stored = create(kube), create(kube)

        kube.patch(f"{kube.path(odd)}/status", {"status": {"startTime": "0000-01-01T00:00:00Z"}})
        report_running(kube, stored)

        assert sizes(once_ended(kube, stored)) == ["250m/500m"]
        assert controller.metric("podfit_cache_unreadable_objects") == 1
        kube.delete(kube.path(odd))

    def test_a_refused_resize_is_reported_and_tried_again(self, kube):
        stored = create(kube)
        namespace = stored["metadata"]["namespace"]
        obstacle = kube.create(limit_range(min={"cpu": "600m"}), namespace).body
        eventually(lambda: not kube.try_create(WEB, namespace, dry_run=True).ok)

        report_running(kube, stored)

        (message,) = eventually(lambda: events(kube, stored))["BoostRevertFailed"]
        assert "minimum cpu usage per Container is 600m" in message
        kube.delete(kube.path(obstacle))
        assert sizes(once_ended(kube, stored)) == ["250m/500m"]


def test_the_other_job_is_unavailable(kube, release):
    namespace = sized_namespace(kube, BOOST | {"opportunistic.all": "true"}, WEB)

    (warning,) = kube.create(WEB, namespace, dry_run=True).warnings

    assert "opportunistic: this policy is unavailable" in warning


def test_one_of_two_controllers_acts_and_the_other_carries_on_when_it_is_killed(kube, release):
    with contextlib.ExitStack() as stack:
        both = [
            stack.enter_context(running_controller(release, "--lease-duration=3s")) for _ in "ab"
        ]
        early, late = create(kube), create(kube)
        report_running(kube, early)
        once_ended(kube, early)
        eventually(lambda: sorted(map(leads, both)) == [False, True])
        standby, leader = sorted(both, key=leads)
        eventually(lambda: leader.metric("podfit_boosts_ended_total") == 1)
        assert standby.metric("podfit_boosts_ended_total") == 0

        leader.process.kill()
        report_running(kube, late)

        assert sizes(once_ended(kube, late)) == ["250m/500m"]
        assert leads(standby)


def test_a_leader_that_cannot_watch_pods_gives_way_and_is_unready(kube, release):
    flag = "--lease-duration=3s"
    with FaultyProxy(release.plane) as proxy, contextlib.ExitStack() as stack:
        detour = release.plane.write_kubeconfig(
            "detour", kube.http.headers["authorization"].split()[1], proxy.server_port
        )
        blind = stack.enter_context(running_controller(release, flag, "--kubeconfig", str(detour)))
        eventually(lambda: leads(blind))
        standby = stack.enter_context(running_controller(release, flag))

        proxy.on_call = lambda call: 503 if call.is_watch else None
        proxy.cut()
        stored = report_running(kube, create(kube))

        eventually(lambda: leads(standby) and not leads(blind))
        assert sizes(once_ended(kube, stored)) == ["250m/500m"]
        eventually(lambda: "pods: injected 503" in blind.admin("/readyz").text)
        assert blind.metric("podfit_controller_failures_total", action="pass") == 0
        proxy.heal()
        blind.wait_for("/readyz")


def test_a_job_whose_own_watch_is_forbidden_stops_no_other_job(kube, release):
    # This release's role does not cover the autoscalers that accounting watches.
    with running_controller(release, "--account", until="/healthz") as controller:
        stored = report_running(kube, create(kube))

        assert sizes(once_ended(kube, stored)) == ["250m/500m"]
        eventually(lambda: "horizontalpodautoscalers" in controller.admin("/readyz").text)


def test_a_controller_that_loses_the_lease_stops_and_a_restarted_one_carries_on(kube, release):
    lease = "/apis/coordination.k8s.io/v1/namespaces/podfit/leases/podfit-controller"
    stored = create(kube)
    with running_controller(release, "--lease-duration=3s") as deposed:
        eventually(lambda: leads(deposed))
        kube.patch(lease, {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}})
        eventually(lambda: not leads(deposed))
        reported_at = time.monotonic()
        report_running(kube, stored)
        # Until it has known for a second, in which a leader would have acted.
        eventually(
            lambda: time.monotonic() - reported_at > deposed.metric("podfit_cache_age_seconds") > 1
        )
    assert sizes(kube.get(kube.path(stored))) == ["250m/1"]
    assert kube.get(lease)["spec"]["holderIdentity"] == "another"

    kube.delete(lease)
    with running_controller(release) as restarted:
        assert sizes(once_ended(kube, stored)) == ["250m/500m"]

    assert restarted.process.popen.returncode == 0
    assert "holderIdentity" not in kube.get(lease)["spec"]
