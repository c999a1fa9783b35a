import csv
import json

import pytest
import yaml

from policies.core.model.spare import SPARE_CPU
from policies.core.text import counted
from tests.harness.processes import eventually
from tests.harness.tools import MINOR
from tests.support.builders import (
    container,
    limit_range,
    pod,
    priority_class,
    quota,
    resources,
    task_run,
    tekton_pod,
)
from tests.support.commands import autoscaler, controller, flat, run
from tests.support.offline import admit
from tests.support.usage import running, status_with
from webhook.cluster import reader
from webhook.cluster.api import Api

SPARE_CLASS = priority_class("podfit-opportunistic", -100, preemptionPolicy="Never")
ENFORCE = {"mode": "enforce"}


def audit(kube, *flags):
    return run("audit", "--kubeconfig", kube.kubeconfig, *flags)


def figures(kube, *flags):
    return json.loads(audit(kube, "-ojson", *flags).stdout)


def cpu(tally):
    return {name: tally[name]["millicores"] for name in ("now", "after", "saved")}


def wait_for_pods(kube, namespace, count):
    eventually(lambda: len(kube.get(f"/api/v1/namespaces/{namespace}/pods")["items"]) == count)


def test_a_trial_shows_what_a_namespace_would_give_back(kube):
    web = controller(pod(container("app", "1/1", "1Gi/1Gi")), replicas=3)
    namespace = kube.namespace({}, web, pod(container("app", "500m")))
    wait_for_pods(kube, namespace, 4)

    result = audit(kube, "-n", namespace, "--profile", "overcommit")

    assert result.exit_code == 0
    text = flat(result.stdout)
    assert f"{namespace} (off) 4 3.50 1.25 ████░░░░░░░ 3.00 1.50 ██████░░░░░" in text
    assert "deployment/web 3 3.00 0.75 ███░░░░░░░░░ 3.00 1.50 ██████░░░░░░ pod/pod 1" in text
    assert "2.25 cores less and 1.50 GiB less; 3 of 4 pods would change" in text
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_savings_come_from_the_records_and_missed_pods_are_findings(kube):
    namespace = kube.namespace({}, tekton_pod("2", "2"))
    kube.patch(
        f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {"podfit.io/mode": "enforce"}}}
    )
    eventually(
        lambda: (
            kube.create(tekton_pod("1", "1"), namespace, dry_run=True)
            .body["metadata"]
            .get("annotations")
        )
    )
    kube.create(tekton_pod("1", "1"), namespace)

    total = figures(kube, "-n", namespace)["total"]
    result = audit(kube, "-n", namespace, "--set", "step-fold=false")

    assert cpu(total) == {"now": 5000, "after": 3000, "saved": 1000}
    assert (total["resizedPods"], total["changingPods"], total["missedPods"]) == (1, 1, 1)
    assert result.exit_code == 1
    assert "podfit should have resized 1 pod, and has not" in result.stdout


def test_finished_pods_reserve_nothing(kube):
    namespace = kube.namespace({}, pod(container("app", "1")))
    done = kube.create(pod(container("app", "8")), namespace).body
    kube.patch(f"{kube.path(done)}/status", {"status": {"phase": "Succeeded"}})

    total = figures(kube, "-n", namespace)["total"]

    assert (total["pods"], cpu(total)["now"]) == (1, 1000)


def test_a_running_pod_is_not_charged_to_its_quota_twice(kube):
    pods = [pod(container("app", "1/1"))] * 2
    namespace = kube.namespace({}, quota({"limits.cpu": "4"}), *pods)

    found = figures(kube, "-n", namespace, "--profile", "burst", "--set", "quota-share=1")

    assert (found["total"]["changingPods"], found["withheld"]) == (2, [])
    assert "limits.cpu would rise by 4, from 2 to 6 of 4, 2 too much" in found["warnings"][0]


@pytest.mark.usefixtures("tekton")
def test_task_runs_are_consulted(kube):
    namespace = kube.namespace()
    for name, spec in (
        ("plain", {}),
        ("divided", {"computeResources": {"requests": {"cpu": "2"}}}),
    ):
        owner = kube.create(task_run(**spec) | {"metadata": {"name": name}}, namespace).body
        steps = tekton_pod("1", "1", owner=owner)
        steps["metadata"]["labels"]["tekton.dev/taskRun"] = name
        kube.create(steps, namespace)

    (found,) = figures(kube, "-n", namespace)["namespaces"]

    after = {each["name"]: cpu(each)["after"] for each in found["workloads"]}
    assert after == {"plain": 1000, "divided": 2000}


def test_only_an_authors_node_name_pins_a_pod(kube, node_pool):
    placed = node_pool("8")
    offer = {"status": {"capacity": {SPARE_CPU: "4000"}, "allocatable": {SPARE_CPU: "4000"}}}
    kube.patch(f"/api/v1/nodes/{placed['nodeSelector']['pool']}/status", offer)
    namespace = kube.namespace({}, pod(container("app", "2"), nodeName="elsewhere"))
    scheduled = kube.create(pod(container("app", "1"), **placed), namespace).body
    eventually(lambda: kube.get(kube.path(scheduled))["spec"].get("nodeName"))

    total = figures(kube, "-n", namespace, "--profile", "batch")["total"]

    assert cpu(total) == {"now": 3000, "after": 2000, "saved": 0}


def test_spare_capacity_can_be_tried_before_any_node_offers_it(kube, node_pool, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("unavailable: [opportunistic]")
    placed = node_pool("8")
    pods = pod(container("app", "1"), **placed), pod(container("app", "7"), **placed)
    namespace = kube.namespace({}, *pods)

    found = figures(kube, "-n", namespace, "--profile", "batch", "--config", config)

    assert found["total"]["opportunistic"]["wouldMove"]["millicores"] == 1000
    assert "more spare capacity than an idle node" in found["withheld"][0]["why"]
    assert "assumes that every Linux node would" in found["warnings"][0]
    assert "opportunistic is unavailable" in found["warnings"][1]


def test_an_empty_result_says_what_to_try(kube):
    namespace = kube.namespace({}, pod(container("app", "1")))

    unmatched = audit(kube, "-n", namespace, "-l", "app=none")
    unmeasured = figures(kube, "-n", namespace, "--set", "right-size=true")

    assert "that match app=none" in flat(unmatched.stdout)
    assert "--prometheus" in unmeasured["warnings"][0]


def test_kube_system_gives_nothing_back(kube):
    stored = kube.create(pod(container("app", "1/1")), "kube-system").body

    (found,) = figures(kube, "-n", "kube-system", "--profile", "overcommit")["namespaces"]

    kube.delete(kube.path(stored))
    assert (found["mode"], found["changingPods"]) == ("excluded", 0)


@pytest.mark.skipif(MINOR < 33, reason="pods cannot be resized")
def test_a_boost_is_not_counted_as_lasting(kube):
    labels = ENFORCE | {"startup-boost.requests": "true"}
    namespace = kube.namespace(labels, pod(container("app", "1/2")))

    found = figures(kube, "-n", namespace)

    assert (cpu(found["total"])["now"], cpu(found["total"])["after"]) == (2000, 1000)
    assert found["warnings"] == []


def test_all_namespaces_are_paged_through_and_ranked(kube, monkeypatch):
    monkeypatch.setattr(reader, "_PAGE_SIZE", 2)
    chosen = pod(container("app", "1"), labels={"audit": "ranked"})
    small = kube.namespace({}, chosen, pod(container("app", "9")))
    large = kube.namespace({"mode": "audit"}, *[chosen] * 4)

    found = figures(kube, "-A", "-l", "audit=ranked")["namespaces"]

    ranked = [(each["name"], each["mode"], each["pods"]) for each in found]
    assert ranked == [(large, "audit", 4), (small, "off", 1)]


def test_a_tenant_sees_their_contexts_namespace_and_what_is_left_out(kube, control_plane):
    namespace = kube.namespace({}, tekton_pod("1", "1"))
    for command in (
        "create serviceaccount tenant",
        "create role tenant --verb=list --resource=pods",
        f"create rolebinding tenant --role=tenant --serviceaccount={namespace}:tenant",
    ):
        assert kube.kubectl("-n", namespace, *command.split()).returncode == 0
    token = kube.kubectl("-n", namespace, "create", "token", "tenant").stdout.strip()
    path = control_plane.write_kubeconfig("tenant", token)
    kubeconfig = json.loads(path.read_text())
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace
    path.write_text(json.dumps(kubeconfig))

    text = flat(eventually(lambda: run("audit", "--kubeconfig", path).stdout))

    assert f"{namespace} (unknown) 1 2.00 1.00" in text
    assert "you may not read namespaces, limitranges, resourcequotas, nodes" in text
    assert "nothing that depends on a HorizontalPodAutoscaler counts as saved" in text
    assert "verticalpodautoscaler" not in text.lower()
    refusal = flat(run("audit", "--kubeconfig", path, "-A").stderr)
    assert "forbidden" in refusal
    assert "name the namespaces that you may read with -n" in refusal
    assert "--selector is not a" in run("audit", "--kubeconfig", path, "-l", "app: web").stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("-n", "absent"), '"absent" not found'), (("-A", "-l", "a b"), "unable to parse")],
)
def test_a_slip_is_an_error_and_not_an_empty_report(kube, flags, cause):
    result = audit(kube, *flags)

    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    "unreadable",
    [
        limit_range(max={"memory": "1e2000"}),
        quota({"limits.memory": "1e2000"}),
        pod(container("app", memory="1e2000"), labels={"audit": "odd"}),
    ],
    ids=lambda each: each["kind"],
)
def test_an_unreadable_object_is_named_and_the_rest_reported(kube, unreadable):
    chosen = pod(container("app", "1/1"), labels={"audit": "odd"})
    odd, plain = kube.namespace({}, chosen), kube.namespace({}, chosen)
    stored = kube.create(unreadable, odd).body

    result = audit(kube, "-A", "-l", "audit=odd", "--profile", "overcommit")

    kube.delete(kube.path(stored))
    assert result.exit_code == 0
    assert f"{plain} (off) 1 1.00 0.25" in flat(result.stdout)
    assert odd in result.stdout.partition("Warning:")[2]


def owned(manifest, version, kind, name, labels=None):
    # The garbage collector cannot look up an owner of a kind that is not served, and lets it be.
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": "1", "controller": True}
    metadata = manifest["metadata"] | {"ownerReferences": [owner], "labels": labels}
    return manifest | {"metadata": metadata}


@pytest.mark.parametrize("kept", ["true", "false"])
def test_a_request_that_an_autoscaler_divides_by_is_no_saving(kube, kept):
    labels = {"rollouts-pod-template-hash": "5d9c"}
    replica = owned(
        pod(container("app", "1/1", "1Gi/1Gi")), "a.test/v1", "ReplicaSet", "web-5d9c", labels
    )
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    namespace = kube.namespace({}, replica, autoscaler(scaleTargetRef=target))

    found = figures(
        kube, "-n", namespace, "--profile", "overcommit", "--set", f"keep-autoscaled={kept}"
    )

    # Four times the replicas would use up the memory that each of them saves, too.
    memory = 2**29 if kept == "true" else 0
    assert found["total"]["wouldSave"] == {"millicores": 0, "memoryBytes": memory}
    assert cpu(found["total"])["after"] == (1000 if kept == "true" else 250)
    (advice,) = found["warnings"] or [each["why"] for each in found["withheld"]]
    assert "AverageValue target" in advice
    assert ("4 times the replicas" in advice) == (kept == "false")


def test_autoscalers_that_would_want_more_replicas_are_told_of_together(kube):
    deployment = controller(pod(container("app", "1/1")))
    names = [kube.namespace({}, deployment, autoscaler()) for _ in range(2)]
    for name in names:
        wait_for_pods(kube, name, 1)
    flags = *(f"-n{name}" for name in names), "--profile=overcommit", "--set=keep-autoscaled=false"

    said = flat(run("audit", "--kubeconfig", kube.kubeconfig, *flags).stdout)

    assert said.count("aims at") == 1
    assert all(f"{name}: web" in said for name in names)
    assert "Claimed: nothing, as autoscalers" in said
    assert len(figures(kube, *flags)["warnings"]) == 2


def test_so_far_leaves_out_autoscaled_requests_and_counts_raises_against(kube):
    lowered = controller(pod(container("app", "1/1")))
    raised = pod(container("app", "100m/2"))
    namespace = kube.namespace(ENFORCE | {"profile": "overcommit"}, lowered, raised)
    wait_for_pods(kube, namespace, 2)
    assert cpu(figures(kube, "-n", namespace)["total"])["saved"] == 750 - 400

    kube.create(autoscaler(), namespace)

    assert cpu(figures(kube, "-n", namespace)["total"])["saved"] == -400


def test_a_request_that_is_not_the_recorded_one_is_no_saving(kube):
    copied = admit(pod(container("app", "4/4")), {"profile": "overcommit"}).pod
    copied["spec"] = pod(container("app", "100m/4"))["spec"]
    namespace = kube.namespace({}, copied)

    found = figures(kube, "-n", namespace)

    assert cpu(found["total"])["saved"] == 0


@pytest.mark.skipif(MINOR < 33, reason="pods cannot be resized")
@pytest.mark.parametrize(
    ("kind", "reason"), [("PodResizePending", "Infeasible"), ("PodResizeInProgress", "Error")]
)
def test_a_boost_that_the_kubelet_has_not_taken_back_still_counts(kube, kind, reason):
    namespace = kube.namespace(ENFORCE | {"startup-boost.requests": "true"})
    boosted = kube.create(pod(container("app", "1/2")), namespace).body
    status = status_with(boosted, running(0))
    status["containerStatuses"][0]["resources"] = boosted["spec"]["containers"][0]["resources"]
    status["conditions"] = [{"type": kind, "status": "True", "reason": reason}]
    kube.patch(f"{kube.path(boosted)}/status", {"status": status})
    back = {"spec": {"containers": [{"name": "app", "resources": resources("1/2")}]}}
    strategic = "application/strategic-merge-patch+json"
    kube.request("PATCH", f"{kube.path(boosted)}/resize", back, strategic).checked()

    found = figures(kube, "-n", namespace)

    assert cpu(found["total"]) == {"now": 2000, "after": 1000, "saved": -1000}
    assert "a resize is refused or unfinished" in found["warnings"][0]


def test_opportunistic_pods_are_shown_apart(kube):
    manifest = pod(container("app", "1"))
    moved = admit(manifest, {"profile": "batch"}, SPARE_CLASS).pod
    for field in ("priorityClassName", "priority", "preemptionPolicy"):
        del moved["spec"][field]
    namespace = kube.namespace({}, moved, pod(container("app", "2"), schedulerName="none"))

    total = figures(kube, "-n", namespace, "--profile", "batch")["total"]
    text = flat(audit(kube, "-n", namespace, "--profile", "batch").stdout)

    assert (total["saved"]["millicores"], total["wouldSave"]["millicores"]) == (0, 0)
    assert total["opportunistic"]["moved"]["millicores"] == 1000
    assert total["opportunistic"]["wouldMove"]["millicores"] == 2000
    assert "apart from that, 1.00 cores less requested by 1 opportunistic pod" in text


def test_custom_resources_that_own_changing_pods_are_listed(kube):
    changing = owned(pod(container("app", "1/1")), "kafka.test/v1", "PodSet", "brokers")
    steady = owned(pod(container("app", "1")), "db.test/v1", "Cluster", "db")
    namespace = kube.namespace({}, changing, steady, controller(pod(container("app", "1/1"))))
    wait_for_pods(kube, namespace, 3)
    flags = "-n", namespace, "--profile", "overcommit"

    assert figures(kube, *flags)["customOwners"] == [{"kind": "PodSet.kafka.test", "pods": 1}]
    text = audit(kube, *flags).stdout
    assert "PodSet.kafka.test: 1 pod" in text
    (rule,) = yaml.safe_load("\n".join(text[text.index("  - name:") :].splitlines()[:3]))
    assert admit(changing, {"profile": "overcommit"}, config={"rules": [rule]}).cpu == ["250m/1"]


def test_the_quota_warning_allows_for_surge_pods(kube):
    strategy = {"rollingUpdate": {"maxSurge": 2}}
    web = controller(pod(container("app", "250m/500m")), replicas=3, strategy=strategy)
    namespace = kube.namespace({}, quota({"limits.cpu": "3"}), web)
    wait_for_pods(kube, namespace, 3)

    found = figures(kube, "-n", namespace, "--profile", "burst", "--set", "quota-share=1")

    assert "a rollout of Deployment web needs 1500m for its surge pods" in found["warnings"][0]


def config_file(directory, **contents):
    (path := directory / "config.json").write_text(json.dumps(contents))
    return "--config", path


def test_each_rule_is_given_with_the_pods_that_it_matches(kube, tmp_path):
    meshed = pod(container("app", "1/1"), container("proxy", "1/1"))
    namespace = kube.namespace({}, meshed, meshed, pod(container("app", "1/1")))
    rules = [{"name": n, "match": {"containers": [n]}, "skip": True} for n in ("proxy", "porxy")]
    flags = "-n", namespace, "--profile", "overcommit", *config_file(tmp_path, rules=rules)

    found = figures(kube, *flags)

    assert found["rules"] == [{"name": "proxy", "pods": 2}, {"name": "porxy", "pods": 0}]
    assert cpu(found["total"])["after"] == 3 * 250 + 2 * 1000
    assert "proxy 2 porxy 0 matches none of these pods" in flat(audit(kube, *flags).stdout)


def test_the_default_mode_covers_a_namespace_with_no_label(kube, tmp_path):
    namespace = kube.namespace({}, tekton_pod("1", "1"))
    flags = "-n", namespace, *config_file(tmp_path, defaultMode="enforce")

    (found,) = figures(kube, *flags)["namespaces"]

    assert (found["mode"], found["missedPods"]) == ("enforce", 1)


def test_a_staged_roll_out_is_counted_as_the_webhook_applies_it(kube):
    pods = [pod(container("app", "1/1")) | {"metadata": {"name": f"p{n}"}} for n in range(24)]
    labels = ENFORCE | {"profile": "overcommit", "enforce-percent": "50"}
    namespace = kube.namespace(labels, *pods)

    found = figures(kube, "-n", namespace)
    whole = figures(kube, "-n", namespace, "--set", "enforce-percent=100")["total"]

    waiting = 24 - found["total"]["resizedPods"]
    assert 0 < waiting < 24
    assert (found["total"]["changingPods"], whole["changingPods"]) == (0, waiting)
    assert found["total"]["missedPods"] == whole["missedPods"] == 0
    assert found["warnings"][0].endswith(f"enforce-percent=50 ({counted(waiting, 'pod')})")
    assert f"{namespace} (enforce 50%)" in flat(audit(kube, "-n", namespace).stdout)


def test_before_anything_is_set_up_it_names_the_step_that_would_tell(kube):
    text = flat(audit(kube, "-n", kube.namespace({}, pod(container("app", "1")))).stdout)

    assert "After: not known" in text
    assert "add --prometheus URL" in text
    assert "Withheld" not in text


def test_cuts_and_raises_are_apart_by_team_in_every_format(kube):
    cut = pod(container("app", "4/4"), labels={"team": "007"})
    raised = pod(container("app", "100m/4"), labels={"team": "shop"})
    flags = "-n", kube.namespace({}, cut), "-n", kube.namespace({}, raised)
    flags += "--profile", "overcommit", "--by", "label:team", "--price", "cpu=0.01,memory=0.001"

    found = figures(kube, *flags)
    rows = list(csv.DictReader(audit(kube, *flags, "-ocsv").stdout.splitlines()))
    narrow = run("audit", "--kubeconfig", kube.kubeconfig, *flags, env={"COLUMNS": "60"}).stdout

    assert [found["total"][key]["millicores"] for key in ("cut", "raised")] == [3000, 900]
    assert [(each["name"], each["wouldSaveMoneyPerMonth"]) for each in found["groups"]] == [
        ("007", 21.9),
        ("shop", -6.57),
    ]
    (described,) = found["namespaces"][0]["workloads"][0]["containers"]
    assert (described["name"], described["cpu"]["after"]) == ("app", "1")
    assert [(row["name"], row["cut_cores"]) for row in rows] == [("'007", "3.0"), ("shop", "0.0")]
    assert "Cuts: 3.00 cores less Raises: 0.90 cores more Money: 15.33 a month" in flat(narrow)
    assert max(map(len, narrow.splitlines())) <= 60
    assert f"{flags[1]}/pod/pod" in narrow.split()


def test_one_cause_is_told_once_with_its_workloads_by_namespace(kube):
    def scaled(name):
        return controller(pod(container("app", "1/1")), name=name), autoscaler(name)

    one, two = (
        kube.namespace({}, *scaled("api"), *scaled("web")),
        kube.namespace({}, *scaled("api")),
    )
    wait_for_pods(kube, one, 2)
    wait_for_pods(kube, two, 1)

    text = flat(audit(kube, "-n", one, "-n", two, "--profile", "overcommit").stdout)

    assert text.count("Withheld:") == 1
    assert f"{one}: api, web" in text
    assert f"{two}: api" in text


def test_the_deployments_under_a_quota_are_listed_and_not_read_in_turn(kube, monkeypatch):
    deployments = (controller(pod(container("app", "1/1")), name=name) for name in "abc")
    namespace = kube.namespace({}, quota({"limits.cpu": "99"}), *deployments)
    wait_for_pods(kube, namespace, 3)
    paths, respond = [], Api._response

    def noting(api, method, path, *rest):
        paths.append(path)
        return respond(api, method, path, *rest)

    monkeypatch.setattr(Api, "_response", noting)

    audit(kube, "-n", namespace, "--profile", "burst")

    asked = {each for each in paths if f"{namespace}/deployments" in each}
    assert asked == {f"/apis/apps/v1/namespaces/{namespace}/deployments"}
