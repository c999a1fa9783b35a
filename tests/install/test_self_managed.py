"""The chart with its default certificates, and two replicas that run as its Deployment says."""

import base64
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import yaml

from tests.e2e.conftest import TASK_RUN_CRD
from tests.harness.chart import CHART, KUSTOMIZE_BASE
from tests.harness.processes import eventually
from tests.harness.release import Container, Release
from tests.harness.tools import ROOT
from tests.install.traffic import RATIO, STRICT, served_namespace, sized, stream_until
from tests.support.builders import container, node, pod, sizes, task_run, tekton_pod
from webhook.tls.issue import KeyPair, signed_by

SHUTDOWN_DELAY = 4
KINDS = (
    "deployments,services,secrets,configmaps,serviceaccounts,roles,rolebindings,clusterroles,"
    "clusterrolebindings,poddisruptionbudgets,priorityclasses,mutatingwebhookconfigurations"
)


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    values = STRICT | {"shutdownDelaySeconds": SHUTDOWN_DELAY}
    with Release(plane, tmp_path_factory.mktemp("release"), values) as release:
        release.start(2)
        yield release


@pytest.fixture(scope="module")
def kube(release):
    return release.kube


@pytest.fixture(scope="module")
def namespace(kube):
    return served_namespace(kube)


def all_serve_the_stored_leaf(release):
    return {replica.served() for replica in release.replicas} == {release.stored("tls.crt")}


def test_replicas_that_start_together_agree_on_one_certificate(release, namespace):
    assert all_serve_the_stored_leaf(release)
    assert release.ca_bundle() == {release.stored("ca.crt")}
    lines = [line for replica in release.replicas for line in replica.logs()]
    assert [line["message"] for line in lines].count("certificate issued") == 1
    assert [line for line in lines if line["level"] != "info"] == []
    for replica in release.replicas:
        expiry = replica.metric("podfit_certificate_expiry_timestamp_seconds")
        assert expiry == replica.served().not_valid_after_utc.timestamp()
        assert replica.metric("podfit_cache_failures_total") == 0


def test_only_a_caller_that_knows_the_secret_path_gets_an_answer(release, namespace):
    (secret,) = release.review_paths()
    review = (ROOT / "manifests" / "examples" / "review.json").read_bytes()

    def status(replica, path):
        url = f"https://{replica.host}:{replica.ports['webhook']}{path}"
        return replica.http.post(url, content=review).status_code

    assert re.fullmatch("/mutate/[0-9a-f]{32}", secret)
    for path in ("/", "/mutate", secret[:-1], "/mutate/é"):
        assert status(release.replicas[0], path) == 404
    for replica in release.replicas:
        assert status(replica, secret) == 200
        assert secret[-32:] not in replica.process.output() + replica.admin("/metrics").text


def test_its_pods_meet_the_restricted_standard_and_stand_behind_the_service(release, kube):
    selector = kube.get(release.service_path)["spec"]["selector"]
    query = ",".join(map("=".join, selector.items()))
    path = f"/api/v1/namespaces/{release.namespace}/pods"

    eventually(lambda: len(kube.get(path, labelSelector=query)["items"]) == 2)


def test_its_pods_spread_over_unequal_nodes_that_have_no_zone(release, kube):
    path = f"/api/v1/namespaces/{release.namespace}/pods"

    def placed():
        return [each["spec"].get("nodeName") for each in kube.get(path)["items"]]

    kube.patch(release.deployment_path, {"spec": {"replicas": 0}})
    eventually(lambda: placed() == [])
    nodes = [
        kube.add_node(node(name, cpu, labels={"kubernetes.io/hostname": name}))
        for name, cpu in (("large", "64"), ("small", "2"))
    ]
    try:
        kube.patch(release.deployment_path, {"spec": {"replicas": 2}})

        eventually(lambda: sum(map(bool, placed())) == 2)
        assert set(placed()) == {"large", "small"}
    finally:
        for each in nodes:
            kube.delete(kube.path(each))
        kube.delete(path)


def test_its_account_can_read_a_task_run(kube, namespace):
    kube.create(TASK_RUN_CRD)
    eventually(lambda: kube.request("GET", "/apis/tekton.dev/v1/taskruns").ok)
    owner = kube.create(task_run(), namespace).body

    created = kube.create(tekton_pod("1/1", "1/1", owner=owner), namespace, dry_run=True)

    assert (sizes(created.body), created.warnings) == (["1/1", "0/1"], [])


@pytest.mark.parametrize(
    ("verb", "resource", "name", "namespace"),
    [
        ("list", "secrets", "", ""),
        ("list", "secrets", "", "podfit"),
        ("create", "secrets", "", "podfit"),
        ("get", "secrets", "sh.helm.release.v1.podfit.v1", "podfit"),
        ("patch", "secrets", "podfit-tls", "default"),
        ("patch", "mutatingwebhookconfigurations", "another", ""),
        ("create", "mutatingwebhookconfigurations", "podfit", ""),
        ("list", "pods", "", ""),
    ],
)
def test_its_account_can_do_no_more(kube, verb, resource, name, namespace):
    group = "admissionregistration.k8s.io" if resource.startswith("mutating") else ""
    asked = {"verb": verb, "group": group, "resource": resource, "name": name}
    spec = {
        "user": "system:serviceaccount:podfit:podfit",
        "resourceAttributes": asked | {"namespace": namespace},
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}

    assert not kube.create(review).body["status"]["allowed"]


def test_the_tests_for_any_cluster_pass_here_and_clean_up(kube, namespace):
    def active():
        namespaces = kube.get("/api/v1/namespaces", fieldSelector="status.phase=Active")["items"]
        runtime_classes = kube.get("/apis/node.k8s.io/v1/runtimeclasses")["items"]
        return [each["metadata"]["name"] for each in namespaces + runtime_classes]

    before = active()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/e2e"]
    env = os.environ | {"E2E_KUBECONFIG": kube.kubeconfig}

    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)

    assert re.search(r"^\d\d+ passed, \d+ skipped in ", result.stdout, re.MULTILINE), result.stdout
    assert active() == before


def test_helm_test_runs_podfit_check_and_removes_its_rights(release, kube, namespace):
    release.upgrade({"check": {"probeNamespace": namespace}})
    release.mark_ready()
    path = f"/api/v1/namespaces/{release.namespace}/pods/podfit-check"

    with ThreadPoolExecutor() as threads:
        testing = threads.submit(release.helm, "test", release.name, "--timeout=60s")
        check = Container(release, eventually(lambda: kube.get(path))["spec"]).start()
        phase = "Failed" if check.popen.wait() else "Succeeded"
        kube.patch(f"{path}/status", {"status": {"phase": phase}})
        assert phase == "Succeeded", check.output()
        testing.result()

    assert namespace in check.output()
    assert "podfit-check" not in kube.kubectl("get", f"pods,{KINDS}", "-A", "-o", "name").stdout


def reviews(release):
    return sum(replica.metric("podfit_reviews_total") for replica in release.replicas)


def test_what_is_excluded_never_reaches_podfit(release, kube, namespace):
    opted_in = {"metadata": {"labels": {f"podfit.io/{key}": RATIO[key] for key in RATIO}}}
    for name in ("kube-system", release.namespace):
        kube.patch(f"/api/v1/namespaces/{name}", opted_in)
    elsewhere = [kube.namespace(), kube.namespace({"mode": "off"}), "kube-system", "podfit"]
    mirror = pod(container("app"), annotations={"kubernetes.io/config.mirror": "1"}, nodeName="a")
    stored = kube.create(pod(container("app", "250m")), namespace).body
    before = reviews(release)

    for name in elsewhere:
        kube.try_create(pod(container("app", "250m")), name, dry_run=True)
    kube.create(mirror, namespace, dry_run=True)
    kube.patch(kube.path(stored), {"metadata": {"labels": {"an": "update"}}})

    assert reviews(release) == before


def test_an_update_that_undoes_podfits_changes_reaches_it(release, kube, namespace):
    stored = kube.create(pod(container("app", "250m")), namespace).body
    stored["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "250m"}}
    del stored["metadata"]["resourceVersion"]
    before = reviews(release)

    kube.request("PUT", kube.path(stored), stored, dryRun="All")

    assert reviews(release) > before


@pytest.mark.parametrize("damage", [b"", b"not PEM"])
def test_a_damaged_ca_bundle_heals(release, kube, namespace, damage):
    value = base64.b64encode(damage).decode()
    patch = [{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": value}]

    kube.request(
        "PATCH", release.configuration_path, patch, "application/json-patch+json"
    ).checked()

    eventually(lambda: release.ca_bundle() == {release.stored("ca.crt")})
    eventually(lambda: sized(kube, namespace) == "250m/1")


def test_a_leaf_near_its_end_is_renewed_and_no_review_is_lost(release, kube, namespace):
    old, bundle = release.stored("tls.crt"), release.ca_bundle()
    data = kube.get(release.secret_path)["data"]
    authority = KeyPair(*(base64.b64decode(data[key]) for key in ("ca.crt", "ca.key")))
    ending = signed_by(authority, ["podfit.podfit.svc"], timedelta(minutes=10))
    encoded = [base64.b64encode(part).decode() for part in ending]

    kube.patch(release.secret_path, {"data": {"tls.crt": encoded[0], "tls.key": encoded[1]}})

    stream_until(release, namespace, lambda: all_serve_the_stored_leaf(release))
    new = release.stored("tls.crt")
    assert new != old
    assert new.not_valid_after_utc >= old.not_valid_after_utc
    assert release.ca_bundle() == bundle


def test_a_deleted_secret_heals_with_a_new_ca_and_no_review_is_lost(release, kube, namespace):
    old = release.stored("ca.crt")

    kube.delete(release.secret_path)

    stream_until(release, namespace, lambda: all_serve_the_stored_leaf(release))
    assert release.stored("ca.crt") != old
    assert release.ca_bundle() == {old, release.stored("ca.crt")}


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_an_upgrade_and_a_rollback_take_effect_and_keep_certificate_and_path(
    release, kube, program
):
    def certificates():
        return kube.get(release.secret_path)["data"], release.ca_bundle(), release.review_paths()

    def becomes(expected):
        for replica in release.replicas:
            replica.container.sync_volumes()
        eventually(lambda: sized(kube, namespace) == expected)
        assert certificates() == before

    namespace, before = kube.namespace({"mode": "enforce", "profile": "burst"}), certificates()
    release.program = program

    release.upgrade({"profiles": {"burst": {"limit-ratio": {"cpu": 6}}}})
    becomes("250m/1500m")
    release.helm("rollback", release.name)
    becomes("250m/1")


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_an_open_path_stays_through_a_rollout_and_a_rollback_brings_it_back(
    release, kube, namespace, program, tmp_path
):
    earlier = shutil.copytree(CHART, tmp_path / "chart") / "templates" / "webhook.yaml"
    earlier.write_text(earlier.read_text().replace('include "podfit.pathIsOpen" .)', "true)"))
    earlier.write_text(earlier.read_text().replace('include "podfit.pathIsOpen" .', "false"))
    release.program = program
    release.helm("upgrade", release.name, tmp_path / "chart", values=release.values)
    release.finish_rollout()

    release.upgrade({"podLabels": {"upgraded-by": program}})
    eventually(lambda: kube.get(release.deployment_path)["status"]["replicas"] == 3)
    assert release.review_paths() == {"/mutate"}

    release.finish_rollout()
    stream_until(release, namespace, lambda: release.review_paths() != {"/mutate"})

    release.helm("rollback", release.name)
    stream_until(release, namespace, lambda: True)
    assert release.review_paths() == {"/mutate"}


@pytest.mark.parametrize("flags", [(), ("--server-side", "--force-conflicts")])
def test_applying_the_rendered_manifest_again_keeps_the_path(release, kube, namespace, flags):
    def apply():
        objects = yaml.safe_load_all(KUSTOMIZE_BASE.read_text())
        (wanted,) = (each for each in objects if each["kind"] == "MutatingWebhookConfiguration")
        assert kube.kubectl("apply", *flags, "-f-", stdin=yaml.dump(wanted)).returncode == 0

    kube.delete(release.configuration_path)
    apply()
    eventually(lambda: release.ca_bundle() and sized(kube, namespace) == "250m/1")
    (secret,) = release.review_paths()

    apply()

    assert release.review_paths() == {secret} != {"/mutate"}
    kube.delete(release.configuration_path)
    release.upgrade({})
    eventually(lambda: release.ca_bundle() and sized(kube, namespace) == "250m/1")


def test_after_sigterm_a_replica_is_unready_answers_and_then_exits(release, kube, namespace):
    leaving, staying = release.replicas
    release.replicas[:] = [leaving]
    release.hang_up()

    signalled = time.monotonic()
    leaving.process.popen.send_signal(signal.SIGTERM)

    eventually(lambda: leaving.admin("/readyz").text == "shutting down\n")
    stream_until(release, namespace, lambda: time.monotonic() - signalled > 0.5)
    release.replicas[:] = [staying]
    stream_until(release, namespace, lambda: leaving.process.popen.poll() is not None)
    assert leaving.process.popen.returncode == 0
    assert time.monotonic() - signalled >= SHUTDOWN_DELAY


def test_the_off_switch_works_and_an_upgrade_undoes_it(release, kube, namespace):
    release.program = "helm"

    kube.delete(release.configuration_path)
    eventually(lambda: sized(kube, namespace) == "250m")

    release.upgrade({})
    eventually(lambda: sized(kube, namespace) == "250m/1")


def test_uninstall_leaves_nothing_behind(release, kube, namespace):
    def remains():
        listed = kube.kubectl("get", KINDS, "--all-namespaces", "-o", "name")
        assert listed.returncode == 0, listed.stderr
        return [name for name in listed.stdout.split() if "podfit" in name]

    assert "secret/podfit-tls" in remains()

    release.helm("uninstall", release.name)

    # The replica outlives its Deployment here, and has had its chance to make the Secret again.
    eventually(lambda: release.replicas[0].metric("podfit_certificate_current") == 0)
    assert remains() == []
    assert sized(kube, namespace) == "250m"
