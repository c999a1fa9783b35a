from dataclasses import replace

import pytest

from policies.core.engine.review import Engine
from tests.support.builders import WINDOWS, container, limit_range, node, pod, quota, sidecar
from tests.support.offline import admit, registry, surroundings

BOOST = {"startup-boost": "true", "startup-boost.guaranteed": "true"}
REQUESTS = {"startup-boost.requests": "true"}
GUARANTEED = container("app", "500m/500m", "1Gi/1Gi")


def is_marked(result):
    return result.pod["metadata"].get("labels", {}).get("podfit.io/boosted") == "true"


def reading(resource):
    return [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": resource}}}]


@pytest.mark.parametrize(
    ("labels", "written", "boosted"),
    [
        (BOOST, "250m/500m", "250m/1"),
        (BOOST, "0/500m", "0/1"),
        (BOOST, "250m", "250m"),
        (BOOST, "0/0", "0/0"),
        (REQUESTS, "250m/500m", "500m/1"),
        (REQUESTS, "250m", "500m"),
        (REQUESTS, "0/500m", "0/1"),
        ({"startup-boost.factor": "1.5"}, "1m/333m", "1m/500m"),
        ({"startup-boost.factor": "1"}, "250m/500m", "250m/500m"),
        ({"startup-boost.max": "750m"}, "250m/500m", "250m/750m"),
        ({"startup-boost.max": "750m"}, "250m/2", "250m/2"),
        (REQUESTS | {"startup-boost.max": "750m"}, "500m/2", "750m/2"),
        (BOOST | {"limit-ratio.cpu": "4"}, "250m", "250m/2"),
    ],
)
def test_sizes(labels, written, boosted):
    result = admit(pod(container("app", written)), labels)

    assert result.cpu == [boosted]
    assert is_marked(result) == (boosted != written)
    assert admit(result.pod, labels).patch == []


def test_the_record_holds_all_that_the_controller_needs():
    labels = {"limit-ratio.cpu": "2", "startup-boost.after-ready": "1m30s"}

    record = admit(pod(container("app", "250m")), labels).record

    assert [(c["policy"], c["from"], c["to"]) for c in record["changes"]] == [
        ("limit-ratio", None, "500m"),
        ("startup-boost", "500m", "1"),
    ]
    assert record["memo"] == {"startup-boost": {"after-ready": "90s", "timeout": "300s"}}


@pytest.mark.parametrize("labels", [BOOST, BOOST | {"keep-guaranteed": "false"}])
def test_a_guaranteed_pod_gets_both(labels):
    assert admit(pod(GUARANTEED), labels).cpu == ["1/1"]


def test_by_default_a_guaranteed_pod_is_not_boosted_since_a_node_may_never_resize_it():
    result = admit(pod(GUARANTEED), {"startup-boost": "true"})

    assert result.cpu == ["500m/500m"]
    assert "startup-boost.guaranteed=true" in result.warnings


def test_a_burstable_pod_does_not_become_guaranteed():
    manifest = pod(container("app", "500m/750m", "1Gi/1Gi"))

    result = admit(manifest, REQUESTS | {"startup-boost.max": "1"})

    assert result.outcome.sized.qos_class == "Burstable"
    assert "the pod would no longer be Burstable" in str(result.record)


@pytest.mark.parametrize(
    ("written", "constraint", "boosted"),
    [
        (container("app", "250m/500m"), limit_range(max={"cpu": "800m"}), "250m/800m"),
        (container("app", "250m/500m"), limit_range(maxLimitRequestRatio={"cpu": 3}), "250m/750m"),
        (container("app", "250m/500m"), quota({"limits.cpu": "600m"}), "250m/600m"),
        (GUARANTEED, limit_range(max={"cpu": "800m"}), "800m/800m"),
        (GUARANTEED, quota({"requests.cpu": "600m"}), "600m/600m"),
    ],
)
def test_a_boost_goes_as_far_as_the_namespace_allows(written, constraint, boosted):
    assert admit(pod(written), BOOST | {"quota-share": "1"}, constraint).cpu == [boosted]


def test_only_containers_that_a_resize_can_undo_are_boosted():
    def restarts_for(resource):
        return [{"resourceName": resource, "restartPolicy": "RestartContainer"}]

    manifest = pod(
        container("restarts", "1/1", resizePolicy=restarts_for("cpu")),
        container("reads", "1/1", env=reading("limits.cpu")),
        container("memory", "1/1", resizePolicy=restarts_for("memory")),
        container("reads-request", "1/1", env=reading("requests.cpu")),
        init=[container("setup", "1/1"), sidecar("proxy", "1/1")],
    )

    result = admit(manifest, BOOST)

    assert result.cpu == ["1/1", "1/2", "1/1", "1/1", "1/2", "1/2"]
    assert [each["container"] for each in result.record["withheld"]] == [
        "setup",
        "restarts",
        "reads",
    ]
    assert admit(manifest, REQUESTS).cpu[-1] == "1/1"


APP = container("app", "250m/500m", "1Gi/2Gi")


@pytest.mark.parametrize(
    ("manifest", "labels", "objects", "reason"),
    [
        (pod(APP, nodeSelector=WINDOWS), {}, [], "a Windows pod"),
        (pod(APP, resources={"limits": {"cpu": "4"}}), {}, [], "pod-level resources"),
        (
            pod(container("app", "0/500m", others={"podfit.io/spare-cpu": "250/250"})),
            {},
            [],
            "opportunistic pods are not boosted",
        ),
        (
            pod(APP),
            {"limit-ratio.memory": "none"},
            [limit_range(default={"memory": "2Gi"})],
            "lacks a value that a LimitRange defaults",
        ),
        (pod(container("app", "1/500m")), {}, [], "the cpu request would exceed the limit"),
        (pod(GUARANTEED), {}, [node("small", "600m")], "80% of a node"),
        (pod(APP, resourceClaims=[{"name": "gpu"}]), {}, [], "resource claims"),
        (
            pod(APP | {"resources": APP["resources"] | {"claims": [{"name": "gpu"}]}}),
            {},
            [],
            "claims",
        ),
        (pod(APP, labels={"kueue.x-k8s.io/managed": "true"}), {}, [], "Kueue"),
        (
            pod(APP),
            {},
            [node("new", "4", kubelet="v1.34.1"), node("old", "4", kubelet="v1.32.9-eks")],
            "kubelet",
        ),
        (pod(GUARANTEED, priority=1000), {}, [], "preempt"),
        (pod(APP), {"startup-boost.max": "500m"}, [], "boosts end at 500m"),
    ],
)
def test_a_pod_that_is_not_boosted_is_told_why(manifest, labels, objects, reason):
    result = admit(manifest, BOOST | labels, *objects)

    assert result.cpu[0].endswith("/500m")
    assert reason in result.withheld
    assert not is_marked(result)


def test_limits_are_still_boosted_in_full_where_a_node_holds_back_the_requests():
    assert admit(pod(container("app", "3/4")), REQUESTS, node("small", "4")).cpu == ["3200m/8"]


@pytest.mark.parametrize(
    ("priority", "boosted"),
    [
        ({"priority": 1}, "250m/1"),
        ({"priority": 1, "preemptionPolicy": "Never"}, "500m/1"),
        ({"priority": 0}, "500m/1"),
    ],
)
def test_requests_are_not_boosted_in_a_pod_that_can_preempt(priority, boosted):
    assert admit(pod(APP, **priority), REQUESTS).cpu == [boosted]


def test_an_old_kubelet_that_the_pod_cannot_land_on_does_not_count():
    old = node("old", "4", taints=[{"key": "old", "effect": "NoSchedule"}], kubelet="v1.32.9")

    assert admit(pod(APP), BOOST, old, node("new", "4", kubelet="v1.33.0")).cpu == ["250m/1"]


@pytest.mark.parametrize(("minor", "boosted"), [(32, False), (33, True)])
def test_a_cluster_without_the_resize_subresource_gets_no_boost(minor, boosted):
    around = replace(surroundings(BOOST), kubernetes_version=(1, minor))

    outcome = Engine(registry()).review(pod(APP), around)

    assert bool(outcome.record.changes) == boosted
    assert any("before Kubernetes 1.33" in line for line in outcome.warnings) != boosted


def test_audit_marks_nothing():
    result = admit(pod(APP), BOOST | {"mode": "audit"})

    assert not is_marked(result)
    assert "startup-boost would change limits.cpu of app from 500m to 1" in result.warnings


def test_a_copy_in_a_namespace_without_boosts_loses_boost_and_label():
    copy = admit(admit(pod(APP), BOOST).pod)

    assert copy.cpu == ["250m/500m"]
    assert not is_marked(copy)


def test_a_namespace_is_warned_when_the_controller_is_off():
    result = admit(pod(APP), BOOST, config={"unavailable": ["startup-boost"]})

    assert result.record["changes"] == []
    assert "startup-boost: this policy is unavailable" in result.warnings
