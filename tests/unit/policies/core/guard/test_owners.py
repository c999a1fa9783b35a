from dataclasses import replace

import pytest

from policies.core.engine.review import Engine
from policies.core.model.autoscalers import HPA, VPA
from policies.overcommit import Overcommit
from policies.testing import run_policy
from tests.support.builders import container, pod, priority_class, quota, sidecar
from tests.support.commands import autoscaler
from tests.support.offline import admit, registry, surroundings
from tests.support.usage import history_of
from webhook.cluster.static import StaticSource

OVERCOMMIT = {"profile": "overcommit"}
DEMANDS_CPU = quota({"requests.cpu": "100"})
WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
UTILIZATION = {"type": "Utilization", "averageUtilization": 70}


def of_web(*containers, **fields):
    manifest = pod(*containers, labels={"pod-template-hash": "5d9c"}, **fields)
    owner = {"kind": "ReplicaSet", "name": "web-5d9c", "controller": True}
    manifest["metadata"]["ownerReferences"] = [owner]
    return manifest


def scaler(kind, **spec):
    return {"kind": kind, "metadata": {"name": "scaler"}, "spec": spec}


def hpa(*metrics, target=WEB):
    return scaler("HorizontalPodAutoscaler", scaleTargetRef=target, metrics=list(metrics))


def vpa(*policies, **spec):
    policy = {"containerPolicies": list(policies)}
    return scaler("VerticalPodAutoscaler", targetRef=WEB, resourcePolicy=policy, **spec)


def keda(**trigger):
    return scaler("ScaledObject", scaleTargetRef={"name": "web"}, triggers=[trigger])


def on(resource, target=UTILIZATION):
    return {"type": "Resource", "resource": {"name": resource, "target": target}}


POD = of_web(
    container("app", "1/1", "1Gi/1Gi"),
    init=[container("setup", "1/1"), sidecar("proxy", "1/1")],
)


@pytest.mark.parametrize(
    ("scaling", "cpu", "memory"),
    [
        (hpa(on("cpu")), "250m 1 1", "512Mi"),
        (hpa(), "250m 1 1", "512Mi"),
        (hpa(on("memory")), "250m 250m 250m", "1Gi"),
        (hpa(on("cpu", {"type": "AverageValue", "averageValue": "1"})), "250m 250m 250m", "512Mi"),
        (
            hpa({"containerResource": {"name": "cpu", "container": "app", "target": UTILIZATION}}),
            "250m 250m 1",
            "512Mi",
        ),
        (hpa(on("cpu"), target=WEB | {"name": "other"}), "250m 250m 250m", "512Mi"),
        (hpa(on("cpu"), target=WEB | {"kind": "StatefulSet"}), "250m 250m 250m", "512Mi"),
        (keda(type="cpu", metricType="Utilization", metadata={"value": "70"}), "250m 1 1", "512Mi"),
        (
            keda(type="cpu", metricType="AverageValue", metadata={"value": "1"}),
            "250m 250m 250m",
            "512Mi",
        ),
        (vpa(), "250m 250m 1", "1Gi"),
        (vpa(updatePolicy={"updateMode": "Initial"}), "250m 250m 1", "1Gi"),
        (vpa(updatePolicy={"updateMode": "Off"}), "250m 250m 250m", "512Mi"),
        (vpa({"containerName": "*", "controlledResources": ["memory"]}), "250m 250m 250m", "1Gi"),
        (
            vpa({"containerName": "app", "mode": "Off"}, {"containerName": "*"}),
            "250m 250m 250m",
            "512Mi",
        ),
        (vpa({"containerName": "other", "mode": "Off"}), "250m 250m 1", "1Gi"),
    ],
)
def test_what_an_autoscaler_owns_stays(scaling, cpu, memory):
    result = admit(POD, OVERCOMMIT, scaling)

    assert result.cpu == [f"{request}/1" for request in cpu.split()]
    assert result.memory[-1] == f"{memory}/1Gi"
    assert (f"{scaling['kind']} scaler" in result.warnings) == (" 1" in cpu or memory == "1Gi")


def test_the_label_lifts_the_rule_for_horizontal_autoscalers_alone():
    labels = OVERCOMMIT | {"keep-autoscaled": "false"}

    assert admit(POD, labels, hpa()).cpu[-1] == "250m/1"
    assert admit(POD, labels, vpa()).cpu[-1] == "1/1"


def test_a_missing_request_is_added_under_an_hpa_only_if_a_quota_demands_it():
    manifest, labels = of_web(container("app")), {"defaults": "true"}

    result = admit(manifest, labels, hpa())

    assert (result.cpu, result.memory) == ([""], ["128Mi"])
    assert "one that is added could start it" in result.warnings
    assert admit(manifest, labels, hpa(), DEMANDS_CPU).cpu == ["100m"]
    assert admit(manifest, labels, vpa()).cpu == [""]


@pytest.mark.parametrize(("use", "cpu"), [(200, "315m"), (20, "32m")])
def test_a_request_that_a_quota_demands_is_sized_by_the_hpas_bounds(use, cpu):
    manifest = of_web(container("app"))
    history = history_of(manifest, {"app": (use, 50)}, replicas=3)
    labels = {"defaults": "true", "right-size": "true"}

    assert admit(manifest, labels, autoscaler(minReplicas=3), history).cpu == [""]
    assert admit(manifest, labels, autoscaler(minReplicas=3), history, DEMANDS_CPU).cpu == [cpu]


@pytest.mark.parametrize(
    ("controlled", "cpu"), [("RequestsAndLimits", "1/2"), ("RequestsOnly", "1/4")]
)
def test_limits_are_boosted_only_if_the_vpa_leaves_them(controlled, cpu):
    vertical = vpa({"containerName": "*", "controlledValues": controlled})

    assert admit(of_web(container("app", "1/2")), {"startup-boost": "true"}, vertical).cpu == [cpu]


def test_an_autoscaled_pod_does_not_become_opportunistic():
    result = admit(POD, {"profile": "batch"}, hpa(), priority_class("podfit-opportunistic", -10))

    assert result.cpu == ["1/1"] * 3
    assert "priorityClassName" not in result.pod["spec"]


def test_the_testing_helper_knows_autoscalers():
    assert run_policy(Overcommit, POD, {"cpu": "25"}, [hpa()]).requests["app"]["cpu"] == "1"


def test_a_request_that_an_hpa_lacked_is_not_added_as_0():
    low = priority_class("podfit-opportunistic", -10)

    result = admit(of_web(container("app")), {"profile": "batch"}, hpa(), low, DEMANDS_CPU)

    assert result.cpu == ["100m"]


def test_a_boost_is_not_made_twice_once_a_vpa_has_raised_the_request():
    labels, only_requests = (
        {"startup-boost": "true"},
        vpa({"containerName": "*", "controlledValues": "RequestsOnly"}),
    )
    boosted = admit(of_web(container("app", "100m/500m")), labels, only_requests).pod
    boosted["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "800m"

    result = admit(boosted, labels, only_requests)

    assert [(each["from"], each["to"]) for each in result.record["changes"]] == [("800m", "1600m")]
    assert admit(result.pod, labels, only_requests).patch == []


def owned_by(kind, labels=None):
    manifest = pod(container("app", "1/1", "1Gi/1Gi"), labels=labels)
    manifest["metadata"]["ownerReferences"] = [{"kind": kind, "name": "web", "controller": True}]
    return manifest


@pytest.mark.parametrize(
    ("manifest", "labels", "withheld_for"),
    [
        (owned_by("StatefulSet"), {}, {HPA, VPA}),
        (owned_by("StatefulSet"), {"keep-autoscaled": "false"}, {VPA}),
        (owned_by("DaemonSet"), {}, {VPA}),
        (owned_by("Job"), {}, {VPA}),
        (owned_by("TaskRun", {"tekton.dev/task": "a", "tekton.dev/taskRun": "web"}), {}, set()),
        (pod(container("app", "1/1", "1Gi/1Gi")), {}, set()),
    ],
)
@pytest.mark.parametrize("kind", [HPA, VPA])
def test_a_kind_that_is_not_known_owns_all_that_it_could(kind, manifest, labels, withheld_for):
    source = StaticSource()
    source.unknown.add(kind)
    around = replace(surroundings(OVERCOMMIT | labels), providers=source.around("").providers)

    record = Engine(registry()).review(manifest, around).record

    reason = f"{kind}s could not be listed, and one may depend on this value"
    assert bool(record.changes) == (kind not in withheld_for)
    assert {each.why for each in record.withheld} == ({reason} if kind in withheld_for else set())
