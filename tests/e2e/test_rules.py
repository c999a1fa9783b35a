"""Rules, and the labels that stage a roll-out, in a cluster whose podfit has a config file."""

import json
import os

import pytest

from policies.core.model.parsing import read_pod
from policies.core.systems import workload_of
from tests.harness.control_plane import ControlPlane
from tests.harness.injector import injectors, with_sidecar
from tests.harness.podfit import Podfit
from tests.harness.processes import eventually
from tests.harness.tools import MINOR, ROOT
from tests.support.builders import (
    container,
    limit_range,
    pod,
    quota,
    record_of,
    resources,
    sidecar,
    sizes,
    tekton_pod,
)
from tests.support.commands import controller

# Namespaces ask for a ratio of 2, so a CPU limit tells which rule has won.
ENFORCE = {"mode": "enforce", "limit-ratio.cpu": "2"}
CONFIG = """\
rules:
  - name: shops
    match: {namespaces: ["shop-*"]}
    set: {limit-ratio: {cpu: 3}}
  - name: gold
    match:
      namespaceSelector:
        matchExpressions: [{key: tier, operator: In, values: [gold]}]
    set: {limit-ratio: {cpu: 4}}
  - name: java
    match: {podSelector: {matchLabels: {runtime: jvm}}}
    set: {limit-ratio: {cpu: 5}}
  - name: databases
    match: {owners: ["Deployment/db-*", Job]}
    set: {limit-ratio: {cpu: 6}}
  - name: devices
    match: {resources: ["example.com/*"]}
    set: {limit-ratio: {cpu: 7}}
  - name: queues
    match: {containers: ["queue-*"]}
    set: {limit-ratio: {cpu: 8}}
  - name: loggers
    match: {images: ["*/fluent-bit:*"]}
    set: {limit-ratio: {cpu: 9}}
  - name: builds
    groupBy: {labels: [build]}
  - name: mesh
    match: {containers: [istio-proxy]}
    skip: true
  - name: brokers
    match: {podSelector: {matchLabels: {app: kafka}}}
    skip: true
  - name: rounded
    match: {containers: [cache]}
    set: {round-memory: {step: 256Mi}}
"""
DEVICE = {"example.com/gpu": "1/1"}
LOGGER = container("logs", "100m", image="example.invalid/fluent-bit:3")
APP = container("app", "100m")


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rules")
    (config := directory / "config.yaml").write_text(CONFIG)
    # All that it takes for the example plugin to count as installed.
    (package := directory / "plugin-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[podfit.policies]\nround-memory = podfit_round_memory:RoundMemory\n"
    )
    env = {"PYTHONPATH": os.pathsep.join(map(str, (directory, ROOT / "docs/example-plugin")))}
    with (
        ControlPlane(directory) as plane,
        Podfit(
            directory, f"--kubeconfig={plane.kube.kubeconfig}", f"--config={config}", env=env
        ) as podfit,
    ):
        podfit.register(plane.kube)
        with injectors(plane.kube, tmp_path_factory.mktemp("injector")):
            yield plane.kube


def created(kube, manifest, namespace):
    return kube.create(manifest, namespace, dry_run=True).body


def named_namespace(kube, name):
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    eventually(lambda: kube.try_create(pod(APP), name, dry_run=True).ok)
    return name


def relabel(kube, namespace, labels):
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})


def pods_of(kube, workload, namespace, count=1):
    """The pods that the real controller makes."""
    kube.create(workload, namespace)
    path, own = f"/api/v1/namespaces/{namespace}/pods", f"app={workload['metadata']['name']}"
    eventually(lambda: len(kube.get(path, labelSelector=own)["items"]) == count)
    return kube.get(path, labelSelector=own)["items"]


class TestMatch:
    @pytest.mark.parametrize(
        ("manifest", "expected", "rule"),
        [
            (pod(APP, labels={"runtime": "jvm"}), ["100m/500m"], "java"),
            (pod(APP, container("gpu", others=DEVICE)), ["100m/700m", ""], "devices"),
            (pod(APP, container("queue-in", "100m")), ["100m/200m", "100m/800m"], "queues"),
            (pod(APP, init=[sidecar("queue-in", "100m")]), ["100m/800m", "100m/200m"], "queues"),
            (pod(APP, LOGGER), ["100m/200m", "100m/900m"], "loggers"),
        ],
        ids=["podSelector", "resources", "containers", "init-containers", "images"],
    )
    def test_by_the_pod(self, kube, manifest, expected, rule):
        namespace = kube.namespace(ENFORCE)

        stored = created(kube, manifest, namespace)

        assert sizes(stored) == expected
        assert f"rule {rule}" in json.dumps(record_of(stored))
        assert sizes(created(kube, pod(APP), namespace)) == ["100m/200m"]

    def test_by_the_namespaces_name_once_it_has_opted_in(self, kube):
        named_namespace(kube, "shop-eu")
        assert sizes(created(kube, pod(APP), "shop-eu")) == ["100m"]

        relabel(kube, "shop-eu", {"podfit.io/mode": "enforce"})

        eventually(lambda: sizes(created(kube, pod(APP), "shop-eu")) == ["100m/300m"])

    def test_by_the_namespaces_labels_as_they_change(self, kube):
        namespace = kube.namespace(ENFORCE)

        for tier, size in (("gold", "100m/400m"), ("tin", "100m/200m")):
            relabel(kube, namespace, {"tier": tier})
            eventually(lambda size=size: sizes(created(kube, pod(APP), namespace)) == [size])

    @pytest.mark.parametrize(
        ("kind", "name", "size"),
        [("Deployment", "db-main", "600m"), ("Deployment", "web", "200m"), ("Job", "a", "600m")],
    )
    def test_by_the_owner(self, kube, kind, name, size):
        template = pod(APP, restartPolicy="Never" if kind == "Job" else "Always")

        (stored,) = pods_of(kube, controller(template, kind, name), kube.namespace(ENFORCE))

        assert sizes(stored) == [f"100m/{size}"]


def test_a_later_rule_wins_and_a_pods_annotation_wins_over_both(kube):
    namespace = kube.namespace(ENFORCE | {"pod-overrides": "true"})
    ruled = pod(APP, LOGGER, labels={"runtime": "jvm"})
    annotated = pod(APP, LOGGER, labels={"runtime": "jvm"}, annotations={"limit-ratio.cpu": "1.5"})

    assert sizes(created(kube, ruled, namespace)) == ["100m/500m", "100m/900m"]
    assert sizes(created(kube, annotated, namespace)) == ["100m/150m"] * 2


def test_a_skipped_pod_is_left_as_written_and_its_record_says_why(kube):
    manifest = pod(APP, LOGGER, labels={"app": "kafka"})

    reply = kube.create(manifest, kube.namespace(ENFORCE))

    assert (sizes(reply.body), reply.warnings) == (["100m", "100m"], [])
    assert [each["why"] for each in record_of(reply.body)["withheld"]] == [
        "the pod is left as written (rule brokers)"
    ]


@pytest.mark.skipif(MINOR < 34, reason="pod-level resources are dropped")
def test_a_skipped_pods_own_total_still_makes_room_for_a_sidecar(kube):
    """After any patch the API server fills in the total, from the containers so far."""
    written = pod(container("app"), labels={"app": "kafka"}, resources=resources(None, "/1Gi"))
    manifest = with_sidecar(written, "subsequent", LOGGER)
    defaults = limit_range(defaultRequest={"cpu": "100m"})

    skipped, off = (
        created(kube, manifest, kube.namespace(labels, defaults)) for labels in (ENFORCE, {})
    )

    assert skipped["spec"]["resources"] == off["spec"]["resources"] == resources("200m", "1Gi/1Gi")


def test_a_rule_gives_a_plugin_its_settings(kube):
    manifest = pod(container("app", None, "100Mi"), container("cache", None, "100Mi"))

    stored = created(kube, manifest, kube.namespace(ENFORCE))

    assert sizes(stored, "memory") == ["100Mi", "256Mi"]
    (change,) = record_of(stored)["changes"]
    assert change["policy"] == "round-memory"
    assert "rule rounded" in change["why"]


@pytest.mark.parametrize("injector", ["ahead", "subsequent"])
@pytest.mark.parametrize(
    ("objects", "manifest", "added", "expected"),
    [
        ([], pod(APP), container("istio-proxy", "100m"), ["100m/200m", "100m"]),
        ([], pod(APP), LOGGER, ["100m/200m", "100m/900m"]),
        ([], pod(APP), container("gpu", others=DEVICE), ["100m/700m", ""]),
        ([], pod(container("istio-proxy", "100m")), APP, ["100m", "100m/200m"]),
        ([], pod(APP, labels={"app": "kafka"}), LOGGER, ["100m", "100m"]),
        ([], tekton_pod("1", "1"), container("istio-proxy", "100m"), ["500m/2", "500m/2", "100m"]),
        ([limit_range(max={"cpu": "500m"})], pod(APP), LOGGER, ["100m/500m"] * 2),
        (
            [quota({"limits.cpu": "1"})],
            pod(APP),
            container("istio-proxy", "100m/800m"),
            ["100m/200m", "100m/800m"],
        ),
    ],
    ids=[
        "skipped-sidecar",
        "sidecar-with-a-rule",
        "sidecar-brings-a-rule-for-the-pod",
        "only-skipped-containers-at-first",
        "skipped-pod",
        "fold",
        "limit-range",
        "quota",
    ],
)
def test_an_injected_sidecar_gives_the_result_of_one_pass(
    kube, injector, objects, manifest, added, expected
):
    namespace = kube.namespace(ENFORCE, *objects)
    whole = manifest | {"spec": {"containers": [*manifest["spec"]["containers"], added]}}

    injected = created(kube, with_sidecar(manifest, injector, added), namespace)

    assert sizes(injected) == expected
    assert record_of(injected) == record_of(created(kube, whole, namespace))


def test_a_namespace_can_skip_containers_even_those_added_later(kube):
    namespace = kube.namespace(ENFORCE | {"skip-containers": "envoy.queue-in"})
    manifest = pod(APP, container("queue-in", "100m"))

    reply = kube.create(with_sidecar(manifest, "subsequent", container("envoy", "100m")), namespace)

    assert (sizes(reply.body), reply.warnings) == (["100m/200m", "100m", "100m"], [])


@pytest.mark.parametrize(
    ("annotations", "expected", "warning"),
    [
        ({"mode": "off"}, ["100m", "100m"], None),
        ({"mode": "audit"}, ["100m", "100m"], "would"),
        ({"skip-containers": "logs"}, ["100m/200m", "100m"], None),
        ({"limit-ratio.cpu": "20"}, ["100m/200m", "100m/900m"], "ignored without"),
        ({"profile": "strict"}, ["100m/200m", "100m/900m"], "ignored without"),
        ({"pod-overrides": "true"}, ["100m/200m", "100m/900m"], "only the namespace can set it"),
    ],
    ids=json.dumps,
)
def test_under_opt_out_a_pod_may_only_ask_for_less(kube, annotations, expected, warning):
    namespace = kube.namespace(ENFORCE | {"pod-overrides": "opt-out"})

    reply = kube.create(pod(APP, LOGGER, annotations=annotations), namespace)

    assert sizes(reply.body) == expected
    assert warning in reply.warnings[0] if warning else reply.warnings == []


class TestEnforcePercent:
    """The namespaces have fixed names, since the name decides which workloads come first."""

    def enforced_at(self, kube, namespace, percent, count=40):
        """The names of the bare pods, each a workload of its own, that are sized."""
        # The ratio changes with the share, to show when podfit has seen it.
        ratio = 2 + percent // 10
        labels = {"mode": "enforce", "enforce-percent": percent, "limit-ratio.cpu": ratio}
        relabel(kube, namespace, {f"podfit.io/{key}": str(n) for key, n in labels.items()})

        def is_enforced(name):
            stored = created(
                kube, pod(container("app", "1")) | {"metadata": {"name": name}}, namespace
            )
            record = record_of(stored) or record_of(stored, "would-change")
            assert record
            assert record["changes"][0]["to"] == str(ratio)
            assert sizes(stored) == [f"1/{ratio}" if record_of(stored) else "1"]
            return bool(record_of(stored))

        eventually(lambda: is_enforced("first") is not None)
        return {name for number in range(count) if is_enforced(name := f"app-{number}")}

    def test_a_larger_share_keeps_the_workloads_of_a_smaller(self, kube):
        namespace = named_namespace(kube, "staged")

        none, few, half, every = (self.enforced_at(kube, namespace, n) for n in (0, 10, 50, 100))

        assert set() == none < few < half < every
        assert (len(every), 12 <= len(half) <= 28) == (40, True)

    def test_a_workloads_pods_go_together_through_a_rollout(self, kube):
        namespace = named_namespace(kube, "rolling")

        def sizes_of_both_revisions(name):
            pods_of(kube, controller(pod(APP), name=name, replicas=4), namespace, 4)
            path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}"
            kube.patch(path, {"spec": {"template": {"metadata": {"labels": {"next": "yes"}}}}})
            pods = f"/api/v1/namespaces/{namespace}/pods"
            eventually(lambda: kube.get(pods, labelSelector=f"app={name},next")["items"])
            stored = kube.get(pods, labelSelector=f"app={name}")["items"]
            return frozenset(sizes(each)[0] for each in stored)

        self.enforced_at(kube, namespace, 50, count=0)

        outcomes = {sizes_of_both_revisions(f"web-{number}") for number in range(6)}

        assert outcomes == {frozenset({"100m"}), frozenset({"100m/700m"})}


@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_stored_pods_of_generated_jobs_and_of_groups_have_their_workloads(kube, mode):
    namespace = kube.namespace({"mode": mode})
    path = f"/api/v1/namespaces/{namespace}/pods"

    for name, labels in (("load-x7k2p", {}), ("load-9zq4w", {}), ("other", {"build": "shop"})):
        template = pod(APP, labels=labels, restartPolicy="Never")
        spec = {"template": {key: template[key] for key in ("metadata", "spec")}}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
        kube.create(job, namespace)
    eventually(lambda: len(kube.get(path)["items"]) == 3)

    found = [str(workload_of(read_pod(each))) for each in kube.get(path)["items"]]
    assert found == ["Job/load-*", "Job/load-*", "Group/builds/shop"]
