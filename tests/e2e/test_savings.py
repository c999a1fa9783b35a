"""`podfit savings` on pods that the webhook sized, with lives that the tests make up."""

import csv
import json
import time

import pytest

from tests.harness.processes import eventually
from tests.support.builders import container, pod, record_of, tekton_pod
from tests.support.commands import autoscaler, flat, run
from tests.support.lifetimes import labelled, on_node, owned_by, report_life

HOUR = 3600
WEB = pod(container("app", "2/2", "2Gi/4Gi"))
QUARTER = {"mode": "enforce", "overcommit.cpu": "25"}


def lived(kube, namespace, manifest, hours=1, ended_ago=0):
    end = int(time.time()) - ended_ago * HOUR
    stored = kube.create(on_node(manifest), namespace).body
    return report_life(kube, stored, end - hours * HOUR, end)


def savings(kube, namespace, *flags):
    result = run("savings", f"--kubeconfig={kube.kubeconfig}", "-n", namespace, *flags)
    assert result.exit_code == 0, result.output
    return result


def report(kube, namespace, *flags):
    return json.loads(savings(kube, namespace, "-ojson", *flags).stdout)


def cores(figures):
    return [figures[size]["coreHours"] for size in ("written", "sized", "saved")]


def run_of(task, number):
    labels = {"tekton.dev/task": task, "tekton.dev/taskRun": f"{task}-{number}"}
    return labelled(tekton_pod(*[("2", "1Gi")] * 4), labels)


@pytest.fixture(scope="module")
def ci(kube):
    namespace = kube.namespace(QUARTER)
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {"team": "platform"}}})
    lived(kube, namespace, run_of("build", 1))
    lived(kube, namespace, run_of("build", 2), hours=2, ended_ago=46)
    lived(kube, namespace, labelled(WEB, {"team": "shop"}), hours=10)
    kube.create(pod(container("app", "2/2"), nodeSelector={"no": "node"}), namespace)
    return namespace


def test_finished_pods_count_from_binding_to_end_and_pending_ones_do_not(kube, ci):
    found = report(kube, ci, "--price=cpu=0.5,memory=0.25")

    assert (found["version"], [group["name"] for group in found["groups"]]) == (1, [ci])
    assert cores(found["total"]) == [44, 11, 33]
    assert found["total"]["saved"] == {"coreHours": 33, "gibHours": 9, "money": 18.75}
    assert found["total"]["savedShare"]["cpu"] == 0.75
    by_policy = {name: each["coreHours"] for name, each in found["total"]["policies"].items()}
    assert by_policy == {"step-fold": 18, "overcommit": 15}


def test_ci_rows_are_per_task_and_a_label_falls_back_on_the_namespace(kube, ci):
    def saved_by(by):
        groups = report(kube, ci, f"--by={by}")["groups"]
        return [(each["name"], each["saved"]["coreHours"]) for each in groups]

    assert saved_by("workload") == [("Task/build", 18), ("Pod/pod", 15)]
    assert saved_by("label:team") == [("platform", 18), ("shop", 15)]
    assert saved_by("label:nobody") == [("(none)", 33)]


def test_since_leaves_out_what_came_before(kube, ci):
    assert report(kube, ci, "--since=1d")["total"]["saved"]["coreHours"] == 21
    assert report(kube, ci, "--since=47h")["total"]["saved"]["coreHours"] == pytest.approx(27, 0.01)


def test_the_table_says_how_far_back_it_reaches_and_what_the_saving_is_worth(kube, ci, node_pool):
    node_pool("4")

    text = flat(savings(kube, ci, "--price=cpu=0.5,memory=0.25").stdout)

    assert "which reach back 2 days" in text
    assert f"{ci} 44 -> 11 75% 32 -> 23 28% 18.75" in text
    assert "saved 33 core-hours and 9 GiB-hours" in text
    assert "step-fold 18 9 11.25" in text
    assert "nodes fewer of the commonest size" in text
    assert "becomes money only when nodes are removed" in text


def test_audited_pods_are_apart_in_every_format(kube):
    namespace = kube.namespace(QUARTER | {"mode": "audit"})
    lived(kube, namespace, WEB)

    total = report(kube, namespace)["total"]
    (row,) = csv.DictReader(savings(kube, namespace, "-ocsv").stdout.splitlines())

    assert (cores(total), cores(total["audited"])) == ([0, 0, 0], [2, 0.5, 1.5])
    assert (row["name"], row["category"], row["saved_core_hours"]) == (namespace, "audited", "1.5")
    assert "what enforcing would have saved" in savings(kube, namespace).stdout


def test_a_forged_record_is_named_and_not_counted(kube):
    namespace = kube.namespace(QUARTER)
    lived(kube, namespace, WEB)
    forged = lived(kube, namespace, WEB)
    record = record_of(forged)
    record["changes"][0]["from"] = "400"
    annotations = {"podfit.io/changes": json.dumps(record)}
    kube.patch(kube.path(forged), {"metadata": {"annotations": annotations}})
    name = f"{namespace}/{forged['metadata']['name']}"

    found = report(kube, namespace)

    assert cores(found["total"]) == [2.5, 1, 1.5]
    assert [each["pod"] for each in found["misfits"]] == [name]
    assert f"the record of {name} is not counted" in flat(savings(kube, namespace).stdout)
    assert name in savings(kube, namespace, "-ocsv").stderr


def test_a_workload_that_an_hpa_scales_by_its_request_saves_nothing(kube):
    namespace = kube.namespace(QUARTER)
    replica = labelled(WEB, {"pod-template-hash": "abc"})
    # Of a kind that does not exist, so that the garbage collector leaves the pod alone.
    lived(kube, namespace, owned_by(replica, "ReplicaSet", "web-abc", "example.com/v1"))
    assert cores(report(kube, namespace)["total"]) == [2, 0.5, 1.5]

    kube.create(autoscaler("web"), namespace)

    assert cores(report(kube, namespace)["total"]) == [0.5, 0.5, 0]
    assert "no saving is claimed for 1 pod-hours" in flat(savings(kube, namespace).stdout)


def test_a_tenant_who_may_only_list_pods_gets_figures_and_is_told_what_is_missing(
    control_plane, ci
):
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    token = control_plane.service_account("savings-tenant", [rule])
    kubeconfig = control_plane.write_kubeconfig("savings-tenant", token())

    def asked():
        result = run("savings", f"--kubeconfig={kubeconfig}", "-n", ci, "-ojson")
        return result.exit_code == 0 and json.loads(result.stdout)

    found = eventually(asked)

    assert (cores(found["total"]), found["nodes"]) == ([44, 11, 33], None)
    assert "you may not read namespaces, nodes, so" in found["warnings"][0]
    assert 'cannot list resource "horizontalpodautoscalers"' in found["warnings"][1]


def test_a_misspelt_namespace_is_an_error_and_an_empty_one_is_not(kube):
    misspelt = run("savings", f"--kubeconfig={kube.kubeconfig}", "-n", "no-such")

    assert (misspelt.exit_code, '"no-such" not found' in misspelt.output) == (2, True)
    assert "no pod held a node" in savings(kube, kube.namespace()).stdout


def test_a_pod_too_large_to_count_is_named_and_an_absurd_node_does_no_harm(kube, ci, node_pool):
    node_pool("1e400", memory="1e400")
    namespace = kube.namespace()
    stored = kube.create(on_node(pod(container("app", "1e400"))), namespace).body
    expected = f"Pod {namespace}/{stored['metadata']['name']} is left out: it asks for more cpu"

    saved, audited = (
        json.loads(run(command, "-A", "-ojson", f"--kubeconfig={kube.kubeconfig}").stdout)
        for command in ("savings", "audit")
    )
    kube.delete(kube.path(stored))

    assert expected in str(saved["warnings"])
    assert expected in str(audited["warnings"])
    assert namespace not in [each["name"] for each in saved["groups"] + audited["namespaces"]]
    assert [cores(each) for each in saved["groups"] if each["name"] == ci] == [[44, 11, 33]]
