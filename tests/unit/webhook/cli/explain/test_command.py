import json
import os
import subprocess
import sys

import pytest

from policies.core.model.spare import SPARE_CPU
from tests.support.builders import (
    WINDOWS,
    container,
    limit_range,
    node,
    pod,
    quota,
    review,
    sidecar,
    sizes,
    task_run,
    tekton_pod,
)
from tests.support.commands import (
    autoscaler,
    controller,
    explain,
    flat,
    mutations,
    namespace,
    report,
    run,
)
from tests.support.offline import admit
from webhook.documents import load
from webhook.documents.load import load_documents

RATIO = ("--set", "limit-ratio.cpu=4")
OVERCOMMIT = ("--profile", "overcommit")
WEB = pod(container("app", "250m"))


def cpu_after(*objects, flags=()):
    (workload,) = report(*objects, flags=flags)["workloads"]
    after = [{"resources": each["after"], "name": each["name"]} for each in workload["containers"]]
    return sizes({"spec": {"containers": after}})


def rewritten(*objects, flags=()):
    return load_documents(explain(*objects, flags=("-oyaml", *flags)).stdout_bytes, "output")


def test_the_table_gives_sizes_reasons_class_and_totals():
    steps = tekton_pod("1", ("1/2", "1Gi"))

    assert explain(controller(steps, replicas=3)).stdout == (
        "Deployment default/web\n"
        "  CONTAINER  FIELD            BEFORE  AFTER  WHY\n"
        "  step-0     requests.cpu     1       1\n"
        "  step-1     requests.cpu     1       0      step-fold: steps run one at a time,\n"
        "                                             so only the largest request (1 CPU,\n"
        "                                             on step-0) is kept\n"
        "  step-1     requests.memory  1Gi     1Gi\n"
        "  step-1     limits.cpu       2       2\n"
        "  QoS class:     Burstable\n"
        "  Pod requests:  cpu 2 -> 1, memory 1Gi\n"
        "  Times 3:       cpu 6 -> 3, memory 3Gi\n"
    )


def test_a_pod_that_does_not_change_still_shows_its_values():
    bare = pod(container("app"), resources={"requests": {"memory": "1Gi"}})

    assert "app - - - (pod) requests.memory 1Gi 1Gi" in flat(explain(bare).stdout)
    assert "app limits.cpu 2 2" in flat(explain(WEB, limit_range(default={"cpu": "2"})).stdout)


def test_as_above_means_the_reason_just_above():
    manifest = pod(container("a", "1/1", "1Gi/1Gi"), container("b", "1/1"), container("c", "1/1"))

    text = flat(explain(manifest, flags=OVERCOMMIT).stdout)

    assert "b requests.cpu 1 250m overcommit: 25% of the limit" in text
    assert "c requests.cpu 1 250m as above" in text


def test_a_workload_that_is_there_twice_is_pointed_out():
    generated = WEB | {"metadata": {"generateName": "web-"}}

    assert report(controller(WEB), controller(WEB), generated, generated)["warnings"] == [
        "Deployment default/web is in the input 2 times, and totals count each"
    ]


def test_large_totals_are_easy_to_read():
    web = controller(pod(container("a", "1250m", "1Gi"), container("b", memory="100M")), replicas=9)

    assert "Times 9: cpu 11.25, memory ~9.84Gi" in flat(explain(web).stdout)
    lowered = controller(pod(container("a", "1250m/2")), replicas=9)
    assert "Times 9: cpu 11.25 -> 4.5" in flat(explain(lowered, flags=OVERCOMMIT).stdout)


def test_the_json_report_keeps_its_form():
    change = {"container": "app", "field": "limits.cpu", "from": None, "to": "1"}
    total = {"before": {"cpu": "500m"}, "after": {"cpu": "500m"}}

    assert report(controller(WEB, replicas=2), flags=RATIO) == {
        "version": 1,
        "sources": None,
        "changed": True,
        "workloads": [
            {
                "kind": "Deployment",
                "namespace": "default",
                "name": "web",
                "file": "standard input",
                "replicas": 2,
                "changed": True,
                "containers": [
                    {
                        "name": "app",
                        "role": "app",
                        "before": {"requests": {"cpu": "250m"}, "limits": {}},
                        "after": {"requests": {"cpu": "250m"}, "limits": {"cpu": "1"}},
                    }
                ],
                "changes": [change | {"policy": "limit-ratio", "why": "4 x the request"}],
                "withheld": [],
                "earlierChanges": [],
                "rules": [],
                "qosClass": {"before": "Burstable", "after": "Burstable"},
                "podRequests": {"before": {"cpu": "250m"}, "after": {"cpu": "250m"}},
                "totalRequests": total,
                "warnings": [],
            }
        ],
        "totalRequests": total,
        "warnings": [],
        "skipped": [],
        "errors": [],
    }


@pytest.mark.parametrize(
    ("objects", "replicas"),
    [
        ([WEB], 1),
        ([WEB | {"status": {"phase": "Succeeded"}}], 0),
        ([review(WEB)], 1),
        ([{"kind": "List", "items": [controller(WEB, replicas=0)]}], 0),
        ([controller(WEB), autoscaler(minReplicas=4)], 4),
        ([controller(WEB, "StatefulSet", replicas=3)], 3),
        ([controller(WEB, "ReplicaSet", replicas=3)], 3),
        ([controller(WEB, "ReplicationController")], 1),
        ([controller(WEB, "Job", parallelism=5, completions=2)], 2),
        ([controller(WEB, "CronJob", parallelism=5)], 5),
        ([controller(WEB, "DaemonSet"), node("a", "4"), node("b", "4"), node("c", "100m")], 2),
    ],
)
def test_every_kind_is_sized_and_counted(objects, replicas):
    assert cpu_after(*objects, flags=RATIO) == ["250m/1"]
    assert report(*objects)["workloads"][0]["replicas"] == replicas


def test_a_review_of_anything_but_a_new_pod_is_passed_over_aloud():
    assert "is not of a new pod" in report(review(WEB, operation="UPDATE"))["warnings"][0]


def test_only_an_authors_node_name_pins_a_pod():
    pinned = pod(container("app", "1"), nodeName="a")
    scheduled = pinned | {"status": {"phase": "Running"}}

    assert cpu_after(pinned, flags=("--profile", "batch")) == ["1"]
    assert cpu_after(scheduled, flags=("--profile", "batch")) == ["0"]


def test_a_dump_counts_a_pod_once():
    def owned(manifest, kind):
        owner = {"kind": kind, "name": "web", "controller": True}
        return manifest | {"metadata": {"name": "web", "ownerReferences": [owner]}}

    dump = (
        controller(WEB),
        owned(controller(WEB, "ReplicaSet"), "Deployment"),
        owned(WEB, "ReplicaSet"),
    )

    assert [each["kind"] for each in report(*dump)["workloads"]] == ["Deployment"]


@pytest.mark.parametrize(
    ("labels", "flags", "expected"),
    [
        ({"mode": "off", "limit-ratio.cpu": "2"}, (), "250m/500m"),
        ({"limit-ratio.cpu": "2"}, RATIO, "250m/1"),
        ({"limit-ratio": "false"}, RATIO, "250m/1"),
        ({"profile": "no-cpu-limits"}, ("--profile", "BURST"), "250m/1"),
        ({"limit-ratio.cpu": "2"}, ("--set", "podfit.io/limit-ratio=false"), "250m"),
        ({"limit-ratio.cpu": "2"}, ("-n", "other"), "250m"),
    ],
)
def test_flags_go_on_top_of_the_namespaces_labels(labels, flags, expected):
    assert cpu_after(namespace(**labels), WEB, flags=flags) == [expected]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--profile", "brust"), "--profile: 'brust' is not a profile; did you mean burst?\n"),
        (("--set", "limit-ratio.cpus=4"), "unknown key; did you mean limit-ratio.cpu?\n"),
        (("--set", "limit-ratio.cpu=0.5"), "--set limit-ratio.cpu: '0.5' is not a number of 1"),
        (("--set", "limit-ratio"), "expected KEY=VALUE"),
        (("--set", "limit-ratio.cpu=4,defaults=true"), "a --set of its own"),
        (("--set", "mode=audit"), "always treats a namespace as enforced"),
        (("--config", "absent.yaml"), "absent.yaml: No such file"),
    ],
)
def test_a_bad_flag_stops_the_command(flags, message):
    result = explain(WEB, flags=flags)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_exit_code_tells_whether_anything_would_change():
    codes = [explain(WEB, flags=flags).exit_code for flags in (RATIO, ["--exit-code"])]

    assert [*codes, explain(WEB, flags=(*RATIO, "--exit-code")).exit_code] == [0, 0, 1]


def test_a_runtime_class_brings_its_selector_and_overhead():
    runtime_class = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "windows"},
        "overhead": {"podFixed": {"cpu": "100m"}},
        "scheduling": {"nodeSelector": WINDOWS},
    }
    objects = pod(container("app", "10m/20m"), runtimeClassName="windows"), runtime_class

    assert cpu_after(*objects) == ["10m/250m"]
    assert report(*objects)["totalRequests"]["after"] == {"cpu": "110m"}


def test_a_missing_task_run_is_asked_for():
    steps = tekton_pod("1", "1", owner=task_run())

    assert "add TaskRun run to the input" in explain(steps).stdout
    assert cpu_after(steps, task_run()) == ["1", "0"]


def test_what_is_withheld_or_refused_is_said():
    guaranteed = tekton_pod(("1/1", "1Gi/1Gi"), ("1/1", "1Gi/1Gi"))
    too_large = explain(pod(container("app", "1/4")), limit_range(max={"cpu": "2"}))

    assert "Withheld: step-fold, requests.cpu of step-1:" in explain(guaranteed).stdout
    assert "would refuse this pod: LimitRange limits demands at most 2" in flat(too_large.stdout)


def test_a_pod_from_a_cluster_shows_what_podfit_did_to_it():
    stored = admit(WEB, {"limit-ratio.cpu": "2"}).pod

    result = explain(stored, flags=["--exit-code"])

    assert result.exit_code == 0
    assert "app limits.cpu - 500m limit-ratio: 2 x the request" in flat(result.stdout)
    assert cpu_after(stored, flags=RATIO) == ["250m/1"]
    assert "app limits.cpu 500m - undo:" in flat(explain(stored, namespace()).stdout)


@pytest.mark.parametrize(
    ("manifest", "flags", "warning"),
    [
        (
            pod(container("app", "1/1"), init=[container("setup", "4"), sidecar("proxy", "250m")]),
            OVERCOMMIT,
            "from 1250m to 500m: at the same load it would want 2.5 times the replicas; "
            "an AverageValue target of 875m",
        ),
        (pod(container("app")), ("--set", "defaults=true"), "cannot scale on this today"),
        (WEB, ("--profile", "batch"), "could no longer scale on this"),
    ],
)
def test_a_shifted_autoscaler_is_pointed_out(manifest, flags, warning):
    flags = (*flags, "--set", "keep-autoscaled=false")

    assert warning in flat(explain(controller(manifest), autoscaler(), flags=flags).stdout)


def scaler(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize(
    "owner",
    [
        autoscaler(),
        scaler(
            "keda.sh/v1alpha1",
            "ScaledObject",
            scaleTargetRef={"name": "web"},
            triggers=[{"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}],
        ),
        scaler(
            "autoscaling.k8s.io/v1",
            "VerticalPodAutoscaler",
            targetRef={"kind": "Deployment", "name": "web"},
        ),
    ],
    ids=lambda each: each["kind"],
)
def test_a_request_that_an_autoscaler_depends_on_is_kept(owner):
    web = controller(pod(container("app", "1/1")))

    (found,) = report(web, owner, flags=OVERCOMMIT)["workloads"]

    assert not found["changed"]
    assert found["withheld"][0]["why"].startswith(f"{owner['kind']} web ")


def test_an_autoscaler_that_is_not_shifted_is_not_mentioned():
    web = controller(pod(container("app", "1/1")))
    by_value = autoscaler(metrics=[{"resource": {"name": "cpu", "target": {"averageValue": "1"}}}])

    assert "Warning" not in explain(controller(WEB), autoscaler(), flags=RATIO).stdout
    assert "Warning" not in explain(web, by_value, autoscaler("other"), flags=OVERCOMMIT).stdout


@pytest.mark.parametrize(
    ("status", "used", "ending"),
    [
        ({}, "0", "from 3 to 9 of 10, which leaves 1"),
        ({}, "3", "from 6 to 12 of 10, 2 too much"),
        ({"replicas": 3}, "3", "from 3 to 9 of 10, which leaves 1"),
    ],
)
def test_a_quota_is_forecast_over_all_replicas(status, used, ending):
    web = controller(pod(container("app", "1/1")), replicas=3) | {"status": status}
    limits = quota({"limits.cpu": "10"}, {"limits.cpu": used})
    flags = "--profile", "burst", "--set", "quota-share=1"

    (warning,) = report(web, limits, flags=flags)["warnings"]

    assert warning.startswith(f"ResourceQuota default/quota: limits.cpu would rise by 6, {ending}")


@pytest.mark.parametrize(
    ("replicas", "running", "forecast"),
    [
        (3, 0, "rise by 3, from 3 to 6 of 10, which leaves 4; podfit.io/quota-share ends"),
        (3, 3, "rise by 2, from 3 to 5 of 10, which leaves 5; podfit.io/quota-share ends"),
        (6, 0, "to 9 of 10, which leaves 1; a rollout of Deployment web needs 2 for its surge"),
        (8, 0, "from 8 to 11 of 10, 1 too much"),
    ],
)
def test_the_forecast_stops_raising_at_the_quota_share(replicas, running, forecast):
    web = controller(pod(container("app", "1/1")), replicas=replicas)
    limits = quota({"limits.cpu": "10"}, {"limits.cpu": str(running)})

    found = report(web | {"status": {"replicas": running}}, limits, flags=("--profile", "burst"))

    assert forecast in found["warnings"][0]


def test_pods_that_podfit_has_raised_already_add_nothing_to_a_quota():
    web = controller(pod(container("app", "1/1")), replicas=3) | {"status": {"replicas": 3}}
    limits = quota({"limits.cpu": "100"}, {"limits.cpu": "9"})

    enforced = report(namespace(mode="enforce", profile="burst"), web, limits)
    audited = report(namespace(mode="audit", profile="burst"), web, limits)

    assert (enforced["changed"], enforced["warnings"]) == (True, [])
    assert "would rise by 6" in audited["warnings"][0]


def test_yaml_keeps_the_order_and_all_that_does_not_change():
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"labels": {"on": "y"}}}
    volcano = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {"tasks": []}}
    unchanged = pod(container("app", "0.5/1e3"))
    objects = service, {"kind": "List", "items": [controller(WEB, "CronJob")]}, volcano, unchanged

    first, listed, *rest = rewritten(*objects, flags=RATIO)

    assert [first, *rest] == [service, volcano, unchanged]
    assert sizes(listed["items"][0]["spec"]["jobTemplate"]["spec"]["template"]) == ["250m/1"]


def template_of(manifest):
    return manifest["spec"]["template"]


def own_keys(template):
    parts = (template["metadata"].get(part, {}) for part in ("labels", "annotations"))
    return {key: part[key] for part in parts for key in part if key.startswith("podfit.io/")}


@pytest.mark.parametrize(
    "profile", ["default", "burst", "no-cpu-limits", "strict", "overcommit", "batch"]
)
def test_explaining_the_yaml_again_gives_the_same_sizes(profile):
    steps = controller(tekton_pod("1/2", "500m", "/1", beside=[container("db", "100m")]))
    objects = namespace(profile=profile), limit_range(default={"cpu": "3"}), steps
    assert report(*objects)["changed"]

    printed = rewritten(*objects)

    (first,), (second,) = (report(*each)["workloads"] for each in (objects, printed))
    assert [c["after"] for c in second["containers"]] == [c["after"] for c in first["containers"]]
    assert rewritten(*printed) == printed


def test_a_guessed_memory_request_is_not_printed_where_it_would_become_a_limit():
    bare = pod(container("app"))

    (printed,) = rewritten(bare, flags=("--profile", "strict"))

    assert printed["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "100m"},
        "limits": {"cpu": "100m"},
    }


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "Job", "DaemonSet"])
@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_yaml_drops_the_record_the_marker_and_the_boost_of_its_input(kind, mode):
    labels = {"mode": mode, "limit-ratio.cpu": "2", "startup-boost": "true"}
    stored = admit(WEB, labels).pod
    assert own_keys(stored)

    (printed,) = rewritten(stored if kind == "Pod" else controller(stored, kind))

    template = printed if kind == "Pod" else template_of(printed)
    assert own_keys(template) == {}
    assert sizes(template) == ["250m/500m" if mode == "enforce" else "250m"]


def test_yaml_ends_the_boost_of_recorded_steps_and_keeps_their_shares():
    labels = {"step-fold.strategy": "spread", "startup-boost": "true"}
    stored = admit(tekton_pod("1/1", "1/1"), labels).pod
    assert sizes(stored) == ["500m/2"] * 2

    assert sizes(template_of(rewritten(controller(stored))[0])) == ["500m/1"] * 2


def test_a_record_in_a_template_is_pointed_out():
    stored = admit(WEB, {"limit-ratio.cpu": "2"}).pod

    assert "restores earlier sizes" in report(controller(stored))["workloads"][0]["warnings"][0]
    assert report(stored)["workloads"][0]["warnings"] == []


def test_steps_that_share_a_request_keep_their_total_under_any_strategy():
    steps, spread = tekton_pod("1", "1"), {"step-fold.strategy": "spread"}

    _, fresh = rewritten(namespace(**spread), controller(steps))
    (recorded,) = rewritten(controller(admit(steps, spread).pod))

    for printed in (fresh, recorded):
        assert own_keys(template_of(printed)) == {"podfit.io/budget": "cpu=1"}
        assert cpu_after(namespace(**spread), printed) == ["500m", "500m"]
        assert cpu_after(printed) == ["1", "0"]
    assert own_keys(rewritten(steps)[0]) == {}


def test_yaml_says_what_it_cannot_promise():
    objects = limit_range(default={"cpu": "1"}), WEB
    compounding = "--set", "limit-ratio.cpu-max-ratio=2", "--set", "overcommit.cpu=25"

    def warnings(*flags):
        return explain(*objects, flags=("-oyaml", *flags)).stderr

    removed = warnings("--profile", "no-cpu-limits")
    assert "without podfit, a LimitRange puts its default back in limits.cpu" in removed
    assert "rely on podfit's controller" in warnings("--profile", "batch")
    assert "startup boost is left out" in warnings("--set", "startup-boost=true")
    assert "its cpu sizes are printed as written" in warnings(*compounding)
    assert rewritten(*objects, flags=compounding) == list(objects)
    assert rewritten(*objects, flags=("--set", "startup-boost=true")) == list(objects)


def with_resources(resources, **fields):
    return pod({"name": "app", "resources": resources, **fields})


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (pod(container("app", memory="1GB")), "'1GB' is not a quantity, did you mean 1G or 1Gi?"),
        (pod(container("app", "{{ .Values.cpu }}")), "unrendered Helm template"),
        (with_resources({"request": {"cpu": 1}}), "did you mean requests?"),
        (with_resources({"requests": {"CPU": 1}}), "did you mean cpu?"),
        (with_resources(None, limits={"cpu": 1}), "`limits` belongs under `resources`"),
        (with_resources(None, resource={}), "did you mean resources?"),
        (pod(container("app"), initcontainers=[]), "did you mean initContainers?"),
        (with_resources([]), "spec.containers[0].resources is [], but must be a valid dict"),
        (controller(WEB, replicas="3"), 'spec.replicas is "3", but must be a valid integer'),
        (controller(WEB) | {"spec": None}, "spec.template.spec.containers is missing"),
        (controller(WEB) | {"kind": "deployment"}, "did you mean Deployment?"),
        (controller(WEB) | {"kind": "Deploymnet"}, "did you mean Deployment?"),
        (controller(WEB) | {"apiVersion": "v1"}, "this kind is in the group apps"),
        (namespace(mode=False), "podfit.io/mode is false, but must be a valid string; quote it"),
        (limit_range(max={"cpu": "lots"}), "LimitRange 'limits': max 'cpu': 'lots' is not"),
        ({"replicaCount": 1}, "it has no `kind`"),
    ],
)
def test_a_bad_document_is_named_and_the_rest_is_still_reported(tmp_path, manifest, cause):
    (tmp_path / "a.json").write_text(f"{json.dumps(WEB)}\n{json.dumps(manifest)}")
    (tmp_path / "b.yaml").write_text("a: [")
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / "c.yml").write_text(json.dumps(WEB))
    (tmp_path / "README.md").write_text("not a manifest")

    result = run("explain", tmp_path, tmp_path / "a.json", *RATIO)

    assert result.exit_code == 2
    assert "2 of 2 workloads would change" in result.stdout
    unparsed, named = sorted(result.stderr.splitlines(), reverse=True)
    assert unparsed.startswith(f"podfit: {tmp_path}/b.yaml: document 1")
    assert named.startswith(f"podfit: {tmp_path}/a.json: document 2, line 2: ")
    assert cause in named


def test_no_misshapen_field_ends_in_a_traceback():
    term = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    env = [{"name": "N", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]
    taint = {"key": "a", "effect": "NoSchedule"}
    manifest = pod(
        container("app", "1/2", env=env),
        annotations={"steps": "app"},
        affinity={"nodeAffinity": required},
        tolerations=[taint],
        os={"name": "linux"},
    )
    objects = [
        controller(manifest, "DaemonSet"),
        tekton_pod("1", "1", owner=task_run()) | {"status": {"phase": "Running"}},
        task_run(computeResources={"requests": {"cpu": "1"}}),
        limit_range(max={"cpu": "4"}),
        quota({"cpu": "1"}, {"cpu": "1"}, scopes=["NotBestEffort"]),
        node("a", "4", labels={"a": "b"}, taints=[taint]),
        autoscaler(),
    ]
    for index, each in enumerate(objects):
        others = objects[:index] + objects[index + 1 :]
        mutated = list(mutations(each))
        # Workloads do not affect each other, so all their mutations go in one run.
        for batch in [mutated] if index < 2 else ([one] for one in mutated):
            result = explain(*others, *batch, flags=("--profile", "burst"))
            assert result.exit_code in (0, 2)
            assert "the policy failed" not in flat(result.stdout)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("", "an argument is empty"), ("a" * 300, "File name too long")],
    ids=["empty", "long"],
)
def test_a_path_that_cannot_be_opened_is_an_error(path, cause):
    result = run("explain", path)

    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_directory_that_cannot_be_listed_is_named_unless_it_is_hidden(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps(WEB))
    for name in ("locked", ".locked"):
        (tmp_path / name).mkdir()
    scandir = os.scandir

    # File modes do not stop root.
    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    result = run("explain", tmp_path)

    assert result.exit_code == 2
    assert result.stderr == f"podfit: {tmp_path}/locked: Permission denied\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("redirection", "cause"), [("<&-", "it is closed"), (">/dev/full", "No space left")]
)
def test_a_broken_stream_is_an_error_and_not_a_finding(redirection, cause):
    script = f'"$0" -c "from webhook.cli import main; main()" explain - {redirection}'
    command = ["/bin/sh", "-c", script, sys.executable]

    done = subprocess.run(
        command, input=json.dumps(WEB), capture_output=True, text=True, check=False
    )

    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def test_empty_input_is_an_error():
    assert run("explain", "-", "--exit-code", stdin="").exit_code == 2


@pytest.mark.parametrize("output", ["table", "json", "yaml"])
def test_text_from_a_manifest_stays_text(output):
    name = "[bold]\x1b[2J\x9b\x07"
    manifest = pod(container(name, "1")) | {"metadata": {"name": name}}

    result = explain(manifest, pod(container(name, "x")), flags=("-o", output, *RATIO))

    assert "[bold]" in result.stdout
    assert (result.stdout + result.stderr).replace("\n", "").isprintable()


def test_files_that_are_too_large_together_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "MAX_FILE_BYTES", 2**20)
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(WEB) + " " * 600_000)

    result = run("explain", tmp_path)

    assert (result.exit_code, result.stdout) == (2, "")
    assert "the input is larger than 1 MiB" in result.stderr


@pytest.mark.parametrize("text", [json.dumps(WEB), "---\nspec:\n  containers: []\n"])
def test_more_pods_than_memory_allows_are_refused(text):
    result = run("explain", "-", stdin=text * 50_001)

    assert (result.exit_code, result.stdout) == (2, "")
    assert "more than 50,000 pods; split it" in result.stderr


def test_an_amount_too_large_for_a_float_is_still_shown():
    assert explain(pod(container("app", "1e900", "1e900"))).exit_code == 0


def test_a_trial_assumes_spare_capacity_only_while_no_node_offers_any():
    batch, plain = ("--profile", "batch"), node("a", "8")
    elsewhere = node(
        "b", "8", others={SPARE_CPU: "1"}, taints=[{"key": "k", "effect": "NoSchedule"}]
    )

    assert cpu_after(WEB, plain, flags=batch) == ["0"]
    assert "assumes that every Linux node" in report(WEB, plain, flags=batch)["warnings"][0]
    assert report(WEB, plain, flags=RATIO)["warnings"] == []
    assert cpu_after(WEB, plain, elsewhere, flags=batch) == ["250m"]
    assert cpu_after(WEB, plain, namespace(profile="batch")) == ["250m"]


def test_a_trial_previews_a_policy_that_is_unavailable(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("unavailable: [opportunistic, startup-boost]")

    found = report(WEB, flags=("--config", config, "--profile", "batch"))

    assert found["totalRequests"]["after"][SPARE_CPU] == "250"
    assert cpu_after(WEB, namespace(profile="batch"), flags=("--config", config)) == ["250m"]
    (warning,) = found["warnings"]
    assert warning.startswith("opportunistic is unavailable")


@pytest.mark.parametrize(("name", "hinted"), [("deployment/search", True), ("gone.yaml", False)])
def test_the_name_of_an_object_in_place_of_a_file_gets_a_hint(name, hinted):
    result = run("explain", "-n", "shop", name)

    assert result.exit_code == 2
    assert f"{name}: No such file or directory" in flat(result.stderr)
    assert ("-o yaml | podfit explain -" in flat(result.stderr)) == hinted
