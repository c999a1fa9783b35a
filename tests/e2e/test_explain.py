"""`podfit explain` against what the API server stores."""

import copy
import json

import pytest

from policies import parse_quantity
from policies.core.model.parsing import read_pod
from policies.core.record.annotation import RECORD_ANNOTATION
from policies.core.systems import workload_of
from tests.harness.processes import eventually
from tests.harness.tools import MINOR
from tests.support.builders import (
    all_containers,
    container,
    limit_range,
    pod,
    priority_class,
    quota,
    tekton_pod,
)
from tests.support.commands import autoscaler, controller, explain, identities, namespace, report
from tests.support.lifetimes import owned_by
from tests.support.workloads import WORKLOADS, needs_workloads, workload
from webhook.documents.load import load_documents

DEFAULTS = limit_range(default={"cpu": "2", "memory": "1Gi"}, defaultRequest={"cpu": "100m"})
POD_LIMITS = {"limits": {"cpu": "4", "memory": "4Gi"}}
CASES = {
    "a request that follows a raised limit": ({"profile": "burst"}, pod(container("a", "/1"))),
    "a request that follows a removed limit": (
        {"profile": "no-cpu-limits"},
        pod(container("a", "/1")),
    ),
    "a defaulted request under a new limit": (
        {"limit-ratio.cpu-max-ratio": "4"},
        pod(container("a")),
        DEFAULTS,
    ),
    "a request under a defaulted limit": ({"profile": "overcommit"}, pod(container("a")), DEFAULTS),
    "spread steps": ({"step-fold.strategy": "spread"}, tekton_pod("1", "1", "/2")),
    "a limit from a request that then folds": ({"profile": "burst"}, tekton_pod("1", "2")),
    "a clamped limit": (
        {"profile": "burst"},
        pod(container("a", "1/1500m")),
        limit_range(max={"cpu": "2"}),
    ),
    "a quota with little room": (
        {"profile": "burst"},
        pod(container("a", "1/1500m")),
        quota({"limits.cpu": "4"}),
    ),
    "pod-level resources": (
        {"step-fold.strategy": "spread"},
        tekton_pod("1", "1", resources={"limits": {"cpu": "4"}}),
    ),
    "pod-level limits over defaulted containers": (
        {"limit-ratio.cpu-max-ratio": "4"},
        pod(container("a"), container("b"), resources=POD_LIMITS),
        DEFAULTS,
    ),
    "pod-level limits over folded steps with defaulted limits": (
        {"profile": "default"},
        tekton_pod("1", "1", resources=POD_LIMITS),
        DEFAULTS,
    ),
    "pod-level limits over overcommitted containers": (
        {"profile": "overcommit"},
        pod(container("a", "1/2"), container("b", "1/1"), resources=POD_LIMITS),
        DEFAULTS,
    ),
}


def amounts(resources):
    return {
        side: {name: parse_quantity(value) for name, value in resources.get(side, {}).items()}
        for side in ("requests", "limits")
    }


def stored(kube, manifest, where):
    return kube.create(manifest, where, dry_run=True).body


def resources_of(manifest):
    return [amounts(each["resources"]) for each in all_containers(manifest)]


def explained(entry):
    return [amounts(each["after"]) for each in entry["containers"]]


# Offline, `explain` assumes a server that keeps them.
pod_level = pytest.mark.skipif(MINOR < 34, reason="pod-level resources are off by default")


@pytest.mark.parametrize(
    "case", [pytest.param(name, marks=pod_level if "pod-level" in name else ()) for name in CASES]
)
def test_the_report_and_the_yaml_give_what_the_cluster_does(kube, case):
    labels, manifest, *objects = CASES[case]
    inputs = namespace(**labels), *objects, manifest
    with_podfit = kube.namespace({"mode": "enforce", **labels}, *objects)
    without = kube.namespace({}, *objects)
    expected = stored(kube, manifest, with_podfit)

    (entry,) = report(*inputs)["workloads"]
    rewritten = load_documents(explain(*inputs, flags=["-oyaml"]).stdout_bytes, "output")[-1]

    assert entry["changed"]
    assert explained(entry) == resources_of(expected)
    assert entry["qosClass"]["after"] == expected["status"]["qosClass"]
    assert entry["qosClass"]["before"] == stored(kube, manifest, without)["status"]["qosClass"]
    recorded = json.loads(expected["metadata"]["annotations"][RECORD_ANNOTATION])["changes"]
    assert sorted(entry["changes"], key=str) == sorted(recorded, key=str)
    for where in (with_podfit, without):
        applied = stored(kube, rewritten, where)
        assert resources_of(applied) == resources_of(expected)
        assert applied["spec"].get("resources") == expected["spec"].get("resources")


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "Job"])
def test_printed_sizes_stay_when_the_namespace_is_enforced_with_other_settings(kube, kind):
    policy = "Never" if kind == "Job" else "Always"
    web = controller(pod(container("a", "1/1", "8Gi/8Gi"), restartPolicy=policy), kind)
    flags = "-oyaml", "--profile", "overcommit", "--set", "startup-boost=true"
    (printed,) = load_documents(explain(web, flags=flags).stdout_bytes, "output")

    where = kube.namespace({"mode": "enforce"}, printed)

    (real,) = eventually(lambda: kube.get(f"/api/v1/namespaces/{where}/pods")["items"])
    assert resources_of(real) == resources_of(pod(container("a", "250m/1", "4Gi/8Gi")))
    assert "podfit.io/" not in json.dumps(real["metadata"])


def test_printed_steps_are_not_folded_twice(kube):
    steps = tekton_pod("1", "1", beside=[container("db", "100m")])
    (printed,) = load_documents(explain(steps, flags=["-oyaml"]).stdout_bytes, "output")
    where = kube.namespace({"mode": "enforce"})

    assert resources_of(stored(kube, printed, where)) == resources_of(stored(kube, steps, where))
    assert resources_of(printed)[0]["requests"] == {"cpu": 500}


@pod_level
def test_pod_level_requests_are_filled_in_before_a_limit_ranges_defaults(kube):
    where = kube.namespace({"mode": "enforce"}, DEFAULTS)
    bare = pod(container("a"), resources=POD_LIMITS)
    outgrown = pod(container("a", "1"), container("b"), resources=POD_LIMITS)

    admitted, refused = report(DEFAULTS, bare, outgrown)["workloads"]

    expected = stored(kube, bare, where)
    assert admitted["podRequests"]["after"] == expected["spec"]["resources"]["requests"]
    assert admitted["qosClass"]["after"] == expected["status"]["qosClass"] == "Guaranteed"
    assert kube.try_create(outgrown, where, dry_run=True).status == 422
    assert "would refuse this pod" in refused["warnings"][0]


def test_the_yaml_of_an_opportunistic_pod_is_admitted_with_its_class(kube):
    lowly = priority_class("explained", -5, preemptionPolicy="Never")
    labels = {"profile": "batch", "opportunistic.priority-class": "explained"}
    manifest = pod(container("a", "500m", "/1Gi"))
    kube.create(lowly)
    where = kube.namespace({"mode": "enforce", **labels})
    eventually(lambda: stored(kube, manifest, where)["spec"]["priority"] == -5)

    output = explain(namespace(**labels), lowly, manifest, flags=["-oyaml"]).stdout_bytes

    for each in (where, kube.namespace()):
        applied = stored(kube, load_documents(output, "output")[-1], each)
        assert applied["spec"]["priority"] == -5
        assert resources_of(applied) == resources_of(stored(kube, manifest, where))


def test_kubectl_applies_the_yaml_of_its_own_dump(kube):
    where = kube.namespace()
    created = kube.kubectl("-n", where, "create", "deployment", "web", "--image=example.invalid/a")
    assert created.returncode == 0, created.stderr
    eventually(lambda: kube.get(f"/api/v1/namespaces/{where}/pods")["items"])
    dump = json.loads(kube.kubectl("-n", where, "get", "deployments", "-ojson").stdout)
    del dump["items"][0]["metadata"]["resourceVersion"]

    text = explain(dump, flags=("-oyaml", "--profile", "strict")).stdout
    applied = kube.kubectl("apply", "-f-", "-ojson", stdin=text)

    assert applied.returncode == 0, applied.stderr
    (only,) = json.loads(applied.stdout)["spec"]["template"]["spec"]["containers"]
    assert only["resources"]["limits"]["cpu"] == "100m"


@needs_workloads
@pytest.mark.usefixtures("tekton")
@pytest.mark.parametrize("profile", ["default", "burst", "no-cpu-limits", "strict", "overcommit"])
def test_every_real_workload_gets_what_was_explained(kube, profile):
    folders = "tekton", "microservices-demo", "kube-prometheus"
    found = (each for folder in folders for each in (WORKLOADS / folder).rglob("*"))
    files = sorted(each for each in found if each.suffix in (".yaml", ".json"))
    compared = 0
    for file in files:
        objects = workload(file.relative_to(WORKLOADS))
        entries = report(*objects, flags=("--profile", profile))["workloads"]
        where = kube.namespace({"mode": "enforce", "profile": profile})
        pods = list(pods_made_by(kube, copy.deepcopy(objects), where))
        for entry, manifest in zip(entries, pods, strict=True):
            assert explained(entry) == resources_of(stored(kube, manifest, where)), entry["name"]
            compared += 1
    assert compared >= len(files) > 0


def pods_made_by(kube, objects, where):
    """Creates the surroundings, and yields each pod as its controller would send it."""
    owner = None
    for each in objects:
        each["metadata"] |= {"namespace": where, "uid": None}
        if each["kind"] in ("LimitRange", "TaskRun"):
            owner = kube.create(each).body
        elif each["kind"] == "Pod":
            each["metadata"]["ownerReferences"][0]["uid"] = owner["metadata"]["uid"]
            yield each
        elif template := each.get("spec", {}).get("template"):
            metadata = template["metadata"] | {"generateName": "pod-"}
            made = {"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata}
            # Its owner is what ties a DaemonSet's pod to one node, so that it is not raised.
            is_tied = each["kind"] == "DaemonSet"
            yield owned_by(made, "DaemonSet", each["metadata"]["name"]) if is_tied else made


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "Job"])
def test_a_pod_has_the_workload_that_it_has_in_a_cluster(kube, kind, tmp_path):
    policy = "Never" if kind == "Job" else "Always"
    manifest = controller(pod(container("a"), restartPolicy=policy), kind)
    where = kube.namespace({}, manifest)
    (real,) = eventually(lambda: kube.get(f"/api/v1/namespaces/{where}/pods")["items"])

    assert identities(tmp_path, manifest) == [str(workload_of(read_pod(real)))] == [f"{kind}/web"]


def live(kube, *objects, flags=()):
    return report(*objects, flags=("--live", "--kubeconfig", kube.kubeconfig, *flags))


def test_live_gives_the_sizes_of_the_running_pods(kube):
    web = controller(pod(container("a", "1")), replicas=2)
    where = kube.namespace(
        {"mode": "enforce", "profile": "burst"}, limit_range(max={"cpu": "3"}), web
    )
    real = eventually(lambda: kube.get(f"/api/v1/namespaces/{where}/pods")["items"])[0]
    dump = kube.get(f"/apis/apps/v1/namespaces/{where}/deployments/web")
    del web["spec"]["replicas"]

    for found in (live(kube, dump), live(kube, web, flags=("-n", where))):
        (entry,) = found["workloads"]
        assert explained(entry) == resources_of(real)
        assert (entry["replicas"], entry["warnings"], found["errors"]) == (2, [], [])
    assert f"labels of the namespace {where}" in report(dump)["warnings"][0]


def test_live_takes_autoscalers_and_says_that_a_namespace_is_not_enforced(kube):
    where = kube.namespace({"mode": "audit", "profile": "overcommit"}, autoscaler(minReplicas=4))
    web = controller(pod(container("a", "1/1", "1Gi/1Gi")))

    (entry,) = live(kube, web, flags=("-n", where))["workloads"]

    assert entry["replicas"] == 4
    assert entry["podRequests"]["after"] == {"cpu": "1", "memory": "512Mi"}
    assert "the mode for these pods is audit" in entry["warnings"][0]


def test_live_lets_the_input_replace_the_clusters_objects(kube):
    where = kube.namespace({"profile": "no-cpu-limits"}, limit_range(defaultRequest={"cpu": "1"}))
    objects = namespace(where, profile="burst"), limit_range(defaultRequest={"cpu": "2"})

    (entry,) = live(kube, *objects, pod(container("a")))["workloads"]

    assert entry["containers"][0]["after"] == {"requests": {"cpu": "2"}, "limits": {"cpu": "8"}}


def test_live_follows_a_reference_into_the_cluster_and_names_what_is_missing(kube):
    where = kube.namespace({}, controller(pod(container("a", "1")), replicas=0))
    spec = {"replicas": 3, "workloadRef": {"kind": "Deployment", "name": "web"}}
    rollout = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "spec": spec}

    absent = live(kube, rollout, flags=("-n", "absent"))

    assert live(kube, rollout, flags=("-n", where))["totalRequests"]["before"] == {"cpu": "3"}
    assert "Deployment web, which is neither in the input nor" in absent["skipped"][0]["why"]
    assert "the cluster has no namespace absent" in absent["warnings"][-1]


def test_live_sizes_a_workload_whose_name_is_a_placeholder(kube):
    web = controller(pod(container("app", "1/1")), name="%NAME%")
    flags = "--live", "--kubeconfig", kube.kubeconfig, "-n", kube.namespace({})

    assert [each["name"] for each in report(web, flags=flags)["workloads"]] == ["%NAME%"]


def test_live_goes_by_the_default_mode_in_a_namespace_with_no_label(kube, tmp_path):
    (config := tmp_path / "config.yaml").write_text("defaultMode: enforce")
    flags = "-n", kube.namespace({})

    (unset,) = live(kube, tekton_pod("1", "1"), flags=flags)["workloads"]
    (covered,) = live(kube, tekton_pod("1", "1"), flags=(*flags, "--config", config))["workloads"]

    assert "the mode for these pods is off" in unset["warnings"][0]
    assert (covered["changed"], covered["warnings"]) == (True, [])
