"""`podfit check` against the chart, in a cluster of its own that each test breaks and mends."""

import base64
import contextlib
import json
from datetime import timedelta

import pytest

from tests.harness.chart import CHART
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.harness.tools import MINOR
from tests.support.builders import container, pod, quota, record_of
from tests.support.commands import autoscaler, flat, run
from tests.support.lifetimes import owned_by
from webhook.tls.issue import new_authority, signed_by

HOST = "podfit.podfit.svc"
SLICE = "/apis/discovery.k8s.io/v1/namespaces/podfit/endpointslices/podfit"
AUTHORITY = new_authority(timedelta(days=30))


def encoded(pem):
    return base64.b64encode(pem).decode()


def secret_data(pair):
    return {"data": {"tls.crt": encoded(pair.certificate), "tls.key": encoded(pair.key)}}


def endpoints(*, ready):
    # Only ever read: the API server calls the Service's own address.
    return {"endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready}}]}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """With a certificate of the test's own, since podfit would mend one that it manages."""
    directory = tmp_path_factory.mktemp("check")
    values = {
        "tls": {
            "mode": "secret",
            "secretName": "podfit-tls",
            "caBundle": AUTHORITY.certificate.decode(),
        },
        "profiles": {"lean": {"overcommit": {"cpu": 10}}},
    }
    with (
        ControlPlane(directory, controllers=False) as plane,
        Release(plane, directory, values) as release,
    ):
        kube = plane.kube
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "podfit-tls"}}
        kube.create(secret | secret_data(signed_by(AUTHORITY, [HOST], timedelta(days=7))), "podfit")
        release.start()
        # What the controllers and a kubelet would report.
        metadata = {"name": "podfit", "labels": {"kubernetes.io/service-name": "podfit"}}
        kind = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
        kube.create(kind | {"metadata": metadata} | endpoints(ready=True), "podfit")
        status = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), 2)
        kube.patch(f"{release.deployment_path}/status", {"status": status})
        release.team = kube.namespace({"mode": "enforce", "profile": "lean"})
        eventually(lambda: check(release).exit_code == 0)
        yield release


def check(release, *flags, kubeconfig=None):
    return run("check", "--kubeconfig", kubeconfig or release.kube.kubeconfig, *flags)


@contextlib.contextmanager
def patched(kube, path, patch):
    stored = kube.get(path)
    kube.patch(path, patch)
    try:
        yield
    finally:
        stored["metadata"]["resourceVersion"] = kube.get(path)["metadata"]["resourceVersion"]
        kube.request("PUT", path, stored).checked()


def assert_fails(release, finding, *flags):
    def fails():
        result = check(release, *flags)
        assert finding in flat(result.stdout)
        return result.exit_code == 1

    eventually(fails)


def test_a_sound_installation_passes_and_nothing_is_written(release):
    result = check(release)

    assert result.exit_code == 0
    assert result.stdout.count("\nok  ") == 8
    assert "warn podfit answers at /mutate, so a pod" in flat(result.stdout)
    assert f"A dry-run pod in {release.team} came back with podfit's patch" in flat(result.stdout)
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert release.kube.get("/api/v1/pods")["items"] == []


def test_the_rights_of_helm_test_are_enough(release):
    kube = release.kube
    release.upgrade({"check": {"probeNamespace": release.team}})
    hooks = release.helm("get", "hooks", "podfit").split("\n---\n")
    rights = "\n---\n".join(each for each in hooks if "\nkind: Pod\n" not in each)
    assert kube.kubectl("apply", "-f-", stdin=rights).returncode == 0
    token = kube.kubectl("-n", "podfit", "create", "token", "podfit-check").stdout.strip()
    kubeconfig = release.plane.write_kubeconfig("check", token)
    flags = "--webhook-configuration=podfit", f"--probe-namespace={release.team}"

    eventually(
        lambda: (
            "No check failed, with 1 warning.\n"
            in check(release, *flags, kubeconfig=kubeconfig).stdout
        )
    )


def test_audit_goes_by_the_installed_profiles(release):
    namespace = release.kube.namespace({}, pod(container("app", "1/1")))
    flags = "--kubeconfig", release.kube.kubeconfig, "-n", namespace, "--profile=lean", "-ojson"

    total = json.loads(run("audit", *flags).stdout)["total"]

    release.kube.request("DELETE", f"/api/v1/namespaces/{namespace}/pods").checked()
    assert total["after"]["millicores"] == 100


def test_the_probe_suits_audit_mode_a_quota_and_restricted_pods(release):
    kube, hard = release.kube, {"limits.cpu": "1"}
    namespace = kube.namespace({"mode": "audit"})
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": restricted}})
    path = kube.path(kube.create(quota(hard), namespace).body)
    kube.patch(f"{path}/status", {"status": {"hard": hard, "used": {"limits.cpu": "0"}}})

    eventually(lambda: check(release, "--probe-namespace", namespace).exit_code == 0)

    kube.patch(f"{path}/status", {"status": {"used": hard}})
    assert_fails(release, "was refused", "--probe-namespace", namespace)
    kube.patch(
        f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {"podfit.io/mode": "off"}}}
    )
    assert_fails(release, "would prove nothing", "--probe-namespace", namespace)


@pytest.mark.parametrize(
    ("metadata", "finding"),
    [
        ({"labels": {"podfit.io/mode": "enforced"}}, "did you mean enforce?"),
        ({"labels": {"podfit.io/profile": "leen"}}, "'leen' is not a profile; did you mean lean?"),
        (
            {"labels": {"podfit.io/limit-ratio.cpus": "4"}},
            "did you mean podfit.io/limit-ratio.cpu?",
        ),
        ({"labels": {"podfit.io/mode": None}}, "has podfit's labels but no podfit.io/mode"),
        ({"annotations": {"podfit.io/defaults": "true"}}, "as an annotation, which does nothing"),
    ],
)
def test_a_slip_in_a_namespace_fails(release, metadata, finding):
    with patched(release.kube, f"/api/v1/namespaces/{release.team}", {"metadata": metadata}):
        assert_fails(release, finding)


def test_a_namespace_that_is_left_out_gets_a_warning(release):
    opted_in = {"metadata": {"labels": {"podfit.io/mode": "audit"}}}
    with patched(release.kube, "/api/v1/namespaces/kube-system", opted_in):
        assert "warn  Namespace kube-system has opted in, but" in check(release).stdout


@pytest.mark.parametrize(
    ("authority", "host", "minutes", "finding"),
    [
        (AUTHORITY, "other.podfit.svc", 600, f"is not for {HOST}"),
        (AUTHORITY, HOST, -1, "podfit-tls expired on"),
        (new_authority(timedelta(days=1)), HOST, 600, "is not signed by anything in caBundle"),
    ],
)
def test_a_wrong_certificate_fails(release, authority, host, minutes, finding):
    pair = signed_by(authority, [host], timedelta(minutes=minutes))
    with patched(release.kube, release.secret_path, secret_data(pair)):
        assert_fails(release, finding)


@pytest.mark.parametrize(
    ("path", "patch", "finding"),
    [
        (SLICE, endpoints(ready=False), "has no ready endpoint"),
        (
            "/api/v1/namespaces/podfit/configmaps/podfit",
            {"data": {"config.yaml": "profile: {}"}},
            "did you mean profiles?",
        ),
        (
            "/apis/apps/v1/namespaces/podfit/deployments/podfit",
            {"spec": {"replicas": 0}},
            "Scale it up",
        ),
    ],
)
def test_a_broken_part_fails(release, path, patch, finding):
    with patched(release.kube, path, patch):
        assert_fails(release, finding)


@pytest.mark.parametrize(
    ("policy", "finding"),
    [("Ignore", "came back untouched"), ("Fail", "cannot call podfit, and refuses pods")],
)
def test_a_webhook_that_is_not_reached_is_found_out(release, policy, finding):
    webhook, _ = release.kube.get(release.configuration_path)["webhooks"]
    webhook["failurePolicy"] = policy
    del webhook["clientConfig"]["caBundle"]
    webhook["clientConfig"]["service"]["path"] = "/mutate/5ec2e7"

    with patched(release.kube, release.configuration_path, {"webhooks": [webhook]}):
        assert_fails(release, finding)
        assert_fails(release, "caBundle is empty")
        assert "5ec2e7" not in check(release).stdout
    eventually(lambda: check(release).exit_code == 0)


def test_a_role_that_hides_autoscalers_gets_a_warning(release):
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit"
    older = [
        each for each in release.kube.get(path)["rules"] if each["apiGroups"] != ["autoscaling"]
    ]

    with patched(release.kube, path, {"rules": older}):
        warning = "podfit/podfit may not list and watch: HorizontalPodAutoscaler."
        eventually(lambda: warning in flat(check(release).stdout))
        assert check(release).exit_code == 0


def test_a_server_newer_than_the_newest_tested_gets_a_warning(release, monkeypatch):
    monkeypatch.setattr("webhook.check.cluster.NEWEST_TESTED", (1, MINOR - 1))

    result = check(release)

    assert f"warn Kubernetes 1.{MINOR} is newer than 1.{MINOR - 1}," in flat(result.stdout)
    assert result.exit_code == 0


def test_a_missing_installation_fails(release):
    assert_fails(release, "There is no MutatingWebhookConfiguration x", "--webhook-configuration=x")


def test_a_pod_that_came_before_its_hpa_is_named_until_it_is_replaced(release):
    kube, manifest = release.kube, owned_by(pod(container("app", "1/1")), "StatefulSet", "web")
    namespace = kube.namespace({"mode": "enforce", "profile": "lean"})
    early = kube.create(manifest, namespace).body
    target = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}
    kube.create(autoscaler(scaleTargetRef=target), namespace)

    before = flat(check(release).stdout)
    kube.delete(kube.path(early))
    eventually(lambda: kube.create(manifest, namespace, dry_run=True).warnings)
    kube.create(manifest, namespace)
    after = flat(check(release).stdout)

    kube.patch(
        f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {"podfit.io/mode": "off"}}}
    )
    assert f"In {namespace}, 1 pod of StatefulSet/web had requests changed" in before
    assert f"kubectl -n {namespace} rollout restart statefulset/web" in before
    assert "StatefulSet/web" not in after


def test_right_size_with_nothing_that_learns_is_named_by_the_record_and_the_check(release):
    kube, controller = release.kube, f"{release.deployment_path}-controller"
    labels = {"metadata": {"labels": {"podfit.io/right-size": "true"}}}
    rules = [
        {"name": name, "match": {"namespaces": [release.team]}, "set": settings}
        for name, settings in (("asks", {"right-size.cpu": False}), ("bars", {"right-size": False}))
    ]

    def upgrade(values):
        # Other tests have edited what Helm manages.
        release.helm(
            "upgrade", "podfit", CHART, "--force-conflicts", values=release.values | values
        )

    def recorded():
        stored = kube.create(pod(container("app", "1")), release.team, dry_run=True).body
        return "it needs podfit's controller to learn what pods use" in str(record_of(stored))

    with contextlib.ExitStack() as stack:
        stack.enter_context(patched(kube, f"/api/v1/namespaces/{release.team}", labels))
        stack.callback(upgrade, {})
        eventually(recorded)
        upgrade({"rules": rules})
        assert_fails(release, f"by namespace {release.team}, rule asks, but nothing learns")

        upgrade({"controller": {"learn": {"enabled": True}}})
        assert_fails(release, "podfit-controller has no ready replica, so nothing learns")

        kube.patch(f"{controller}/status", {"status": {"replicas": 1, "readyReplicas": 1}})
        assert "which learns, has a ready replica" in flat(check(release).stdout)

        kube.delete(controller)
        assert "no Deployment in podfit runs" in flat(check(release).stdout)
