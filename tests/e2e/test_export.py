"""`podfit export`, from a cluster through kustomize and back into the cluster."""

import copy
import json
import subprocess

import pytest
import yaml

from tests.harness.chart import render
from tests.harness.injector import injectors, with_sidecar
from tests.harness.processes import eventually
from tests.harness.tools import tool
from tests.support.builders import container, pod, quota
from tests.support.commands import autoscaler, controller, flat, run
from tests.support.usage import history_of

WEB = pod(container("app", "2", "4Gi"))


@pytest.fixture(scope="module", autouse=True)
def _histories(kube):
    chart = render({"controller": {"learn": {"enabled": True}}})
    kube.try_create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
    eventually(lambda: kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)


def export(kube, directory, *flags):
    return run("export", directory, "--kubeconfig", kube.kubeconfig, "--exit-code", *flags)


def measure(kube, namespace, app, uses, **measurement):
    path = f"/api/v1/namespaces/{namespace}/pods"
    replica = eventually(lambda: kube.get(path, labelSelector=f"app={app}")["items"])[0]
    kube.create(history_of(replica, uses, namespace=namespace, **measurement), namespace)


def built(directory, namespace, manifests, *components):
    """What kustomize makes of a base, under an overlay that sets the namespace."""
    for name, contents in (
        ("base", {"resources": ["all.yaml"]}),
        ("overlay", {"namespace": namespace, "resources": ["../base"], "components": components}),
    ):
        (directory / name).mkdir(exist_ok=True)
        (directory / name / "kustomization.yaml").write_text(json.dumps(contents))
    (directory / "base/all.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    command = tool("kustomize"), "build", directory / "overlay"
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    # As kubectl reads it, in which a bare y is true.
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(done.stdout)}


def merge(kube, directory, namespace, manifests):
    result = built(directory, namespace, manifests, f"../sizes/{namespace}")
    for each in result.values():
        kube.request("PUT", kube.path(each), each).checked()
    return result


def containers(manifest):
    spec = manifest["spec"]["template"]["spec"]
    return [*spec.get("initContainers", ()), *spec["containers"]]


def requests(manifest):
    return {each["name"]: each["resources"].get("requests") for each in containers(manifest)}


def without_requests(manifest):
    for each in containers(manifest := copy.deepcopy(manifest)):
        each["resources"].pop("requests", None)
    return manifest


def files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_only_requests_change_and_a_second_export_is_empty(kube, tmp_path):
    steps = container("first", "10m", "32Mi"), container("007", "1", "1Gi")
    shop = pod(container("idle", "100m", "64Mi"), container("app", "2/4", "4Gi"), init=steps)
    own = [
        controller(with_sidecar(shop, "ahead", container("proxy", "1", "1Gi")), name="web.v2"),
        controller(pod(container("app", "1/1", "1Gi/1Gi")), name="guaranteed"),
        controller(WEB, name="web-v2"),
    ]
    operated = controller(WEB, name="operated")
    operated["metadata"]["ownerReferences"] = [
        {"apiVersion": "a.test/v1", "kind": "Shop", "name": "<b>|", "uid": "1", "controller": True}
    ]
    with injectors(kube, tmp_path):
        namespace = kube.namespace({}, *own, operated, controller(WEB, name="elsewhere"))
        uses = {"007": (10, 10), "idle": (80, 40), "app": (200, 400), "proxy": (20, 40)}
        measure(kube, namespace, "web.v2", uses)
        for name in ("guaranteed", "operated", "elsewhere"):
            measure(kube, namespace, name, {"app": (200, 400)})

        first = export(kube, tmp_path / "sizes", "-n", namespace)
        before, after = built(tmp_path, namespace, own), merge(kube, tmp_path, namespace, own)
    merge(kube, tmp_path, namespace, [controller(WEB, name="elsewhere")])
    written = files(tmp_path / "sizes")
    second = export(kube, tmp_path / "sizes", "-n", namespace)

    assert (first.exit_code, second.exit_code) == (1, 0)
    assert files(tmp_path / "sizes") == written
    sized = requests(after["web.v2"])
    assert sized["app"]["cpu"] == "220m"
    assert sized["007"] != requests(before["web.v2"])["007"]
    assert sized["idle"] == {"cpu": "100m", "memory": "64Mi"}
    assert without_requests(after.pop("web.v2")) == without_requests(before.pop("web.v2"))
    assert after == before
    summary = (tmp_path / "sizes" / namespace / "summary.md").read_text()
    assert f"| Deployment {namespace}/web.v2 | app | cpu | 2 | 220m | 200m | 4 days |" in summary
    assert "| proxy | cpu | 1 | 31m |" in summary.partition("## Injected sidecars")[2]
    assert r"operated: Shop \<b\>\| makes it" in summary


@pytest.mark.parametrize(
    ("others", "flags", "cpu"),
    [
        ([], ("--set", "right-size.max-cut=50"), "1"),
        ([autoscaler(minReplicas=3)], (), "315m"),
    ],
    ids=["max-cut", "autoscaler"],
)
def test_a_bounded_cut_is_not_made_twice(kube, tmp_path, others, flags, cpu):
    namespace = kube.namespace({}, controller(WEB), *others)
    measure(kube, namespace, "web", {"app": (200, 400)}, replicas=3)

    export(kube, tmp_path / "sizes", "-n", namespace, *flags)
    merged = merge(kube, tmp_path, namespace, [controller(WEB)])
    eventually(lambda: kube.get(f"/api/v1/namespaces/{namespace}/pods")["items"][1:])
    second = export(kube, tmp_path / "fresh", "-n", namespace, *flags)

    assert requests(merged["web"])["app"]["cpu"] == cpu
    assert second.exit_code == 0
    assert not (tmp_path / "fresh").exists()


def test_a_later_export_keeps_what_the_earlier_one_set(kube, tmp_path):
    namespace = kube.namespace({}, controller(WEB))
    measure(kube, namespace, "web", {"app": (200, 400)})
    export(kube, tmp_path / "sizes", "-n", namespace, "--set", "right-size.memory=false")
    first = merge(kube, tmp_path, namespace, [controller(WEB)])

    export(kube, tmp_path / "sizes", "-n", namespace)
    second = merge(kube, tmp_path, namespace, [controller(WEB)])

    assert requests(first["web"])["app"] == {"cpu": "220m", "memory": "4Gi"}
    assert requests(second["web"])["app"]["cpu"] == "220m"
    assert requests(second["web"])["app"]["memory"] != "4Gi"


def make(kube, namespace, owner, manifest):
    """As a controller that does not run here would."""
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    metadata = manifest["metadata"] | {"ownerReferences": [reference]}
    return kube.create(manifest | {"metadata": metadata}, namespace).body


def test_the_other_kinds_are_patched_and_a_daemon_does_not_outgrow_its_node(kube, tmp_path):
    namespace, run_once = kube.namespace(), pod(container("app", "2", "4Gi"), restartPolicy="Never")
    agent = pod(container("app", "100m", "4Gi"))
    own = [
        controller(WEB, "StatefulSet", "db"),
        controller(agent, "DaemonSet", "agent"),
        controller(run_once, "CronJob", "nightly"),
    ]
    db, daemon, nightly = (kube.create(each, namespace).body for each in own)
    make(kube, namespace, db, pod(*WEB["spec"]["containers"], labels={"app": "db"}))
    meshed = pod(*agent["spec"]["containers"], container("proxy", "1"), labels={"app": "agent"})
    make(kube, namespace, daemon, meshed)
    run_once["metadata"]["labels"] = {"app": "nightly"}
    make(kube, namespace, nightly, controller(run_once, "Job", "nightly-30000000"))
    for name in ("db", "nightly"):
        measure(kube, namespace, name, {"app": (200, 400)})
    measure(kube, namespace, "agent", {"app": (200, 400), "proxy": (10, 10)})

    export(kube, tmp_path / "sizes", "-n", namespace)
    merged = merge(kube, tmp_path, namespace, own)

    merged["nightly"] = merged["nightly"]["spec"]["jobTemplate"]
    sized = {name: requests(each)["app"] for name, each in merged.items()}
    cpu = {name: each["cpu"] for name, each in sized.items()}
    assert cpu == {"db": "220m", "agent": "100m", "nightly": "214m"}
    assert "4Gi" not in {each["memory"] for each in sized.values()}


def test_a_team_with_namesakes_gets_a_component_for_each_namespace(kube, tmp_path):
    web = controller(WEB | {"metadata": {"labels": {"team": "shop"}}})
    quiet, busy = kube.namespace({}, web), kube.namespace({}, web)
    measure(kube, quiet, "web", {"app": (200, 400)})
    measure(kube, busy, "web", {"app": (1000, 400)})

    export(kube, tmp_path / "sizes", "-n", quiet, "-n", busy, "--by", "label:team")

    for namespace, cpu in ((quiet, "220m"), (busy, "1060m")):
        result = built(tmp_path, namespace, [web], "../sizes/shop", f"../sizes/shop/{namespace}")
        assert requests(result["web"])["app"]["cpu"] == cpu


def test_a_raise_that_the_quota_has_no_room_for_in_every_replica_is_left_out(kube, tmp_path):
    small = controller(pod(container("app", "100m", "1Gi")), replicas=3)
    namespace = kube.namespace({}, quota({"requests.cpu": "2"}), small)
    measure(kube, namespace, "web", {"app": (600, 100)})

    export(kube, tmp_path / "sizes", "-n", namespace)

    sized = requests(built(tmp_path, namespace, [small], f"../sizes/{namespace}")["web"])["app"]
    assert sized["cpu"] == "100m"
    assert sized["memory"] != "1Gi"
    assert "no room to raise it" in (tmp_path / "sizes" / namespace / "summary.md").read_text()


def test_a_workload_whose_autoscalers_cannot_be_read_is_left_out(kube, control_plane, tmp_path):
    namespace = kube.namespace({}, controller(WEB))
    measure(kube, namespace, "web", {"app": (200, 400)})
    readable = ["pods", "deployments", "usagehistories"]
    rules = [{"apiGroups": ["*"], "resources": readable, "verbs": ["list"]}]
    token = control_plane.service_account("exporter", rules)()
    flags = "--kubeconfig", control_plane.write_kubeconfig("exporter", token), "-n", namespace

    text = flat(eventually(lambda: run("export", tmp_path / "sizes", *flags).stdout))

    assert "Left out: HorizontalPodAutoscalers could not be listed" in text
    assert not (tmp_path / "sizes").exists()


def test_with_no_measurement_it_says_what_to_do_and_is_no_all_clear(kube, tmp_path):
    result = export(kube, tmp_path, "-n", kube.namespace({}, WEB))

    assert result.exit_code == 2
    assert "--prometheus URL" in flat(result.stderr)
