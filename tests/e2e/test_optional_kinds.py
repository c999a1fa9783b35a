"""Autoscalers are watched where podfit can, and assumed where it cannot."""

import contextlib
import json
import time

import pytest

from policies.core.model.autoscalers import HPA, VPA
from tests.e2e.conftest import TASK_RUN_CRD
from tests.harness.faulty_cluster import SILENCE_SECONDS, WATCHED, FaultyCluster, rules
from tests.harness.processes import eventually
from tests.support.builders import container, pod, record_of, sizes
from tests.support.commands import autoscaler, controller, flat, run
from tests.support.lifetimes import on_node, owned_by, report_life

ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit"
OVERCOMMIT = {"mode": "enforce", "overcommit.cpu": "25"}
AS_WRITTEN, SIZED = ["1/1"], ["250m/1"]
VPA_CRD = TASK_RUN_CRD | {
    "metadata": {
        "name": "verticalpodautoscalers.autoscaling.k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
    },
    "spec": TASK_RUN_CRD["spec"]
    | {
        "group": "autoscaling.k8s.io",
        "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield FaultyCluster(stack, tmp_path_factory.mktemp("optional"), SILENCE_SECONDS + 2)


def vertical(name, **spec):
    kind = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler"}
    target = {"targetRef": {"kind": "Deployment", "name": "web"}}
    return kind | {"metadata": {"name": name}, "spec": target | spec}


@pytest.fixture(autouse=True)
def healed(cluster):
    cluster.proxy.heal()


def refuse(cluster, kind, status):
    cluster.proxy.on_call = lambda call: call.path.endswith(f"/{kind.lower()}s") and status


def replica():
    manifest = pod(container("app", "1/1"), labels={"pod-template-hash": "abc"})
    return owned_by(manifest, "ReplicaSet", "web-abc", "apps/v1")


def sizes_of_web(cluster, namespace):
    return sizes(cluster.kube.create(replica(), namespace, dry_run=True).body)


def assert_withheld(cluster, namespace, kind):
    """No autoscaler can own a bare pod, so its sizes show that podfit is at work."""
    eventually(lambda: cluster.sizes(namespace) == ["25m/100m"])
    stored = cluster.kube.create(replica(), namespace, dry_run=True).body
    assert sizes(stored) == AS_WRITTEN
    assert f"{kind}s could not be listed" in record_of(stored)["withheld"][0]["why"]


def wait_for(cluster, namespace, expected):
    eventually(lambda: sizes_of_web(cluster, namespace) == expected)


def test_an_hpa_counts_in_its_own_namespace_and_costs_no_call_in_a_review(cluster):
    kube = cluster.kube
    scaled, other = kube.namespace(OVERCOMMIT), kube.namespace(OVERCOMMIT)
    stored = kube.create(autoscaler(), scaled).body
    wait_for(cluster, scaled, AS_WRITTEN)
    wait_for(cluster, other, SIZED)

    def from_memory():
        seen = len(cluster.proxy.calls)
        assert sizes_of_web(cluster, scaled) == AS_WRITTEN
        return not any(call.is_live_read for call in cluster.proxy.calls[seen:])

    eventually(from_memory)
    kube.delete(kube.path(stored))
    wait_for(cluster, scaled, SIZED)


def test_under_a_role_that_forbids_hpas_what_one_could_own_is_withheld(cluster):
    namespace = cluster.kube.namespace(OVERCOMMIT)
    cluster.kube.patch(ROLE, {"rules": rules([r for r in WATCHED if "autoscalers" not in r])})
    cluster.restart_podfit()

    def forbidden(kind):
        return cluster.podfit.metric("podfit_cache_forbidden", resource=f"{kind}podautoscalers")

    assert_withheld(cluster, namespace, HPA)
    # The API server forbids both, but it has no VerticalPodAutoscalers.
    assert (forbidden("horizontal"), forbidden("vertical")) == (1, 0)
    (line,) = cluster.logged("podfit may not watch a kind", 'list resource "horizontal')
    assert line["level"] == "warning"

    cluster.kube.patch(ROLE, {"rules": rules()})
    wait_for(cluster, namespace, SIZED)
    assert forbidden("horizontal") == 0


@pytest.mark.parametrize(("kind", "status"), [(HPA, 429), (VPA, 500)])
def test_a_webhook_that_starts_while_a_list_fails_withholds_until_it_works(cluster, kind, status):
    namespace = cluster.kube.namespace(OVERCOMMIT)
    refuse(cluster, kind, status)
    cluster.restart_podfit()

    assert_withheld(cluster, namespace, kind)

    cluster.proxy.heal()
    wait_for(cluster, namespace, SIZED)


def test_a_list_that_fails_later_is_done_without_only_for_a_while(cluster):
    namespace = cluster.kube.namespace(OVERCOMMIT)
    wait_for(cluster, namespace, SIZED)
    refuse(cluster, HPA, 500)
    cluster.proxy.cut()

    wait_for(cluster, namespace, AS_WRITTEN)
    assert cluster.age("horizontalpodautoscalers") > SILENCE_SECONDS
    assert_withheld(cluster, namespace, HPA)

    cluster.proxy.heal()
    wait_for(cluster, namespace, SIZED)


@pytest.fixture(scope="module")
def shop(cluster):
    """A namespace with one replica that podfit has sized, and that has run for an hour."""
    namespace = cluster.kube.namespace(OVERCOMMIT)
    wait_for(cluster, namespace, SIZED)
    stored, now = cluster.kube.create(on_node(replica()), namespace).body, int(time.time())
    report_life(cluster.kube, stored, now - 3600, now)
    cluster.kube.create(replica(), namespace)
    return namespace


@pytest.fixture(scope="module")
def command(cluster):
    """Runs one through the proxy, as a user who may read everything."""
    token = cluster.plane.service_account("reader", rules(["*"]))()
    kubeconfig = cluster.plane.write_kubeconfig("reader", token, cluster.proxy.server_port)

    def output(*arguments, stdin=None):
        return run(*arguments, f"--kubeconfig={kubeconfig}", stdin=stdin).stdout

    eventually(lambda: output("audit", "-A"))
    return output


@pytest.mark.parametrize("status", [None, 403, 429, 500])
def test_commands_claim_no_saving_that_an_unknown_hpa_could_use_up(cluster, command, shop, status):
    refuse(cluster, HPA, status)
    web = json.dumps(controller(pod(container("app", "1/1"))))

    audit = json.loads(command("audit", "-n", shop, "-ojson"))
    savings = json.loads(command("savings", "-n", shop, "-ojson"))
    explained = flat(command("explain", "-", "--live", "-n", shop, stdin=web))

    assert audit["total"]["saved"]["millicores"] == (0 if status else 750)
    assert audit["total"]["changingPods"] == 0
    assert savings["total"]["saved"]["coreHours"] == (0 if status else 0.75)
    assert savings["total"]["unclaimedPodHours"] == ({"autoscalers-unknown": 1} if status else {})
    assert ("250m" in explained) == (not status)
    for reasons in (str(audit["withheld"]), explained):
        assert (f"{HPA}s could not be listed" in reasons) == bool(status)
    for warnings in (str(audit["warnings"]), str(savings["warnings"]), explained):
        assert (f"listing failed: injected {status}" in warnings) == bool(status)


def test_histories_that_cannot_be_listed_are_not_called_missing(cluster, command, shop):
    cluster.proxy.on_call = lambda call: call.path.endswith("/usagehistories") and 500

    text = flat(command("audit", "-n", shop, "--set=right-size=true"))

    assert "right-size: UsageHistories could not be listed" in text


def test_vpas_count_while_their_crd_exists_and_an_odd_one_harms_no_other(cluster):
    kube, namespace = cluster.kube, cluster.kube.namespace(OVERCOMMIT)
    wait_for(cluster, namespace, SIZED)

    definition = kube.create(VPA_CRD).body
    eventually(lambda: kube.request("GET", "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers").ok)
    kube.create(vertical("odd", resourcePolicy="none"), namespace)
    kube.create(vertical("web"), namespace)
    wait_for(cluster, namespace, AS_WRITTEN)
    assert cluster.podfit.metric("podfit_cache_unreadable_objects") == 1

    kube.delete(kube.path(definition))
    wait_for(cluster, namespace, SIZED)
