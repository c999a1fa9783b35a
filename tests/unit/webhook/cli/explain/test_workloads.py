"""Which objects of the input are sized, and what is said of the others."""

import json

import pytest

from tests.support.builders import container, pod, sizes
from tests.support.commands import (
    autoscaler,
    controller,
    explain,
    flat,
    identities,
    mutations,
    namespace,
    report,
    run,
)
from webhook.documents.load import load_documents

RATIO = ("--set", "limit-ratio.cpu=4")
WEB = pod(container("app", "250m"))
ARGO, OPENSHIFT, KNATIVE = "argoproj.io/v1alpha1", "apps.openshift.io/v1", "serving.knative.dev/v1"


def custom(version, kind, name="web", **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def templated(version, kind, **spec):
    return controller(WEB, kind, **spec) | {"apiVersion": version}


REFERRING = custom(
    ARGO, "Rollout", "canary", replicas=5, workloadRef={"kind": "Deployment", "name": "web"}
)


@pytest.mark.parametrize(
    ("manifest", "identity"),
    [
        *(
            (controller(WEB, kind), f"{kind}/web")
            for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
        ),
        (templated(ARGO, "Rollout"), "Rollout/web"),
        (templated(OPENSHIFT, "DeploymentConfig"), "DeploymentConfig/web"),
        (templated(KNATIVE, "Service"), "KnativeService/web"),
        (
            templated("batch/v1", "Job") | {"metadata": {"generateName": "web-"}},
            "Job/web-*",
        ),
        (templated("apps.kruise.io/v1alpha1", "CloneSet"), "CloneSet/web"),
    ],
)
def test_a_pod_is_sized_as_the_workload_that_it_will_belong_to(manifest, identity, tmp_path):
    # The pods of a custom resource that podfit does not know wait for a rule.
    is_changed = manifest["kind"] != "CloneSet"

    assert identities(tmp_path, manifest) == [identity]
    assert explain(manifest, flags=(*RATIO, "--exit-code")).exit_code == is_changed


def test_a_rollout_takes_the_template_that_it_refers_to():
    objects = controller(WEB, replicas=0), REFERRING

    (only,) = report(*objects, flags=RATIO)["workloads"]
    deployment, _ = load_documents(explain(*objects, flags=("-oyaml", *RATIO)).stdout_bytes, "out")

    assert (only["kind"], only["name"], only["replicas"]) == ("Rollout", "canary", 5)
    assert sizes(deployment["spec"]["template"]) == ["250m/1"]


def test_a_rollouts_autoscaler_is_found():
    scaler = autoscaler(minReplicas=3, scaleTargetRef={"kind": "Rollout", "name": "web"})

    assert report(templated(ARGO, "Rollout"), scaler)["workloads"][0]["replicas"] == 3


def test_knative_names_the_container_and_adds_its_own():
    template = {
        "metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "2"}},
        "spec": {"containers": [{"resources": {"requests": {"cpu": "100m"}}}]},
    }

    (only,) = report(custom(KNATIVE, "Service", template=template))["workloads"]

    assert [each["name"] for each in only["containers"]] == ["user-container", "queue-proxy"]
    assert only["totalRequests"]["before"] == {"cpu": "250m"}


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        ({"apiVersion": "v1", "kind": "LIST", "items": [WEB]}, "did you mean List?"),
        (REFERRING | {"kind": "ROLLOUT"}, "did you mean Rollout?"),
        (templated(ARGO, "Rollout."), "did you mean Rollout?"),
        (templated(KNATIVE, "service"), "did you mean Service?"),
        (REFERRING | {"apiVersion": "argoproj/v1alpha1"}, "in the group argoproj.io"),
        (custom(None, "PipelineRun", pipelineRef={"name": "ci"}), "in the group tekton.dev"),
        (custom("kustomize.config.k8s.io/v1beta1", "Kustomization"), "kustomize build"),
        (
            custom("a.io/v1", "TriggerTemplate", resourcetemplates=[custom("", "PipelineRun")]),
            "seems to describe",
        ),
        (REFERRING, "it refers to Deployment web, which is not in the input"),
        (custom(ARGO, "Workflow", templates=[{"container": {"image": "a"}}]), "seems to describe"),
        (
            custom("a.io/v1", "Kafka", kafka={"resources": {"limits": {"cpu": 1}}}),
            "seems to describe",
        ),
        (custom("a.io/v1", "Job", tasks=[{"template": WEB}]), "seems to describe"),
        (templated("a.io/v1", "App", replicas="many"), "spec.replicas is"),
    ],
)
def test_an_object_that_cannot_be_sized_is_named(manifest, why):
    (skipped,) = report(WEB, manifest)["skipped"]
    result = explain(WEB, manifest)

    assert skipped["kind"] == manifest["kind"]
    assert why in skipped["why"]
    assert result.exit_code == 0
    assert why in flat(result.stdout).partition(f"Skipped: {manifest['kind']}")[2]
    assert why in explain(manifest, flags=["-oyaml"]).stderr


def test_objects_without_containers_are_not_mentioned():
    schema = {"containers": {"type": "array"}, "image": {"type": "string"}}
    objects = (
        custom("v1", "Service", ports=[{"port": 80}]),
        custom("v1", "PersistentVolumeClaim", resources={"requests": {"storage": "1Gi"}}),
        custom("v1", "ConfigMap", "config-defaults") | {"data": {"image": "a"}},
        custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", properties=schema),
    )

    assert report(*objects)["skipped"] == []


def test_no_misshapen_custom_resource_ends_in_a_traceback():
    strategy = {"canary": {"maxSurge": "25%"}}
    objects = (
        REFERRING,
        templated(KNATIVE, "Service"),
        templated(ARGO, "Rollout", strategy=strategy),
    )

    assert report(controller(WEB), *(m for each in objects for m in mutations(each)))["workloads"]


def test_a_kustomization_with_patches_is_to_be_built_first(tmp_path):
    patch = controller(pod({"name": "app", "$patch": "delete"}))
    (tmp_path / "overlay").mkdir()
    (tmp_path / "overlay" / "patch.yaml").write_text(json.dumps(patch))
    (tmp_path / "overlay" / "kustomization.yaml").write_text("patches: [{path: patch.yaml}]")
    (tmp_path / "web.yaml").write_text(json.dumps(WEB))

    result = run("explain", tmp_path, "-ojson")

    assert result.exit_code == 2
    assert [each["kind"] for each in json.loads(result.stdout)["workloads"]] == ["Pod"]
    (line,) = result.stderr.splitlines()
    assert line.endswith(f"run `kustomize build {tmp_path}/overlay | podfit explain -`")


def test_a_kustomization_that_only_lists_files_is_read(tmp_path):
    (tmp_path / "kustomization.yaml").write_text("resources: [web.yaml]")
    (tmp_path / "web.yaml").write_text(json.dumps(WEB))
    (tmp_path / "unlisted.yaml").write_text("a: [")

    assert run("explain", tmp_path, *RATIO, "--exit-code").exit_code == 1


def test_labels_that_were_not_seen_are_pointed_out():
    written = controller(WEB) | {"metadata": {"name": "web", "namespace": "shop"}}
    dumped = written | {"metadata": written["metadata"] | {"uid": "1"}}

    assert "has not seen the labels of the namespace shop" in flat(explain(written).stdout)
    assert "--live" in report(dumped, flags=RATIO)["warnings"][0]
    assert report(written, flags=RATIO)["warnings"] == []
    assert report(dumped, namespace("shop"))["warnings"] == []


def test_changed_shows_only_what_changes_and_totals_everything():
    objects = controller(WEB), controller(pod(container("app", "1/1")), name="steady")
    flags = (*RATIO, "--changed")

    text, found = explain(*objects, flags=flags).stdout, report(*objects, flags=flags)
    (edited,) = load_documents(explain(*objects, flags=("-oyaml", *flags)).stdout_bytes, "out")

    assert "1 of 2 workloads would change" in text
    assert "limits.cpu" in text
    assert "steady" not in text
    assert "requests.cpu" not in text
    assert [each["name"] for each in found["workloads"]] == [edited["metadata"]["name"]] == ["web"]
    assert found["totalRequests"]["after"] == {"cpu": "1250m"}
    assert "0 of 1 workload would change" in explain(objects[1], flags=flags).stdout


def test_changed_says_that_it_hides_withheld_changes():
    objects = controller(pod(container("app", "1/1"))), autoscaler()

    text = flat(explain(*objects, flags=("--profile", "overcommit", "--changed")).stdout)

    assert "1 workload whose changes are withheld" in text


@pytest.mark.parametrize(("scale_down", "pods"), [(None, [3, 5]), ("onsuccess", [5])])
def test_a_deployment_runs_beside_its_rollout_until_it_is_scaled_down(scale_down, pods):
    reference = REFERRING["spec"]["workloadRef"] | {"scaleDown": scale_down}
    rollout = custom(ARGO, "Rollout", "canary", replicas=5, workloadRef=reference)

    found = report(controller(WEB, replicas=3), rollout)

    assert [each["replicas"] for each in found["workloads"]] == pods


@pytest.mark.parametrize(("metric", "changed"), [("cpu", False), ("memory", True)])
def test_a_request_that_knatives_autoscaler_divides_by_stays(metric, changed):
    scaling = {"class": "hpa.autoscaling.knative.dev", "metric": metric, "target": "70"}
    template = {
        "metadata": {
            "annotations": {f"autoscaling.knative.dev/{k}": v for k, v in scaling.items()}
        },
        "spec": pod(container("app", "1/1"))["spec"],
    }

    found = report(custom(KNATIVE, "Service", template=template), flags=("--profile", "overcommit"))

    assert found["changed"] is changed


def test_the_files_of_an_overlay_are_no_all_clear_either(tmp_path):
    folder = tmp_path / "my app"
    folder.mkdir()
    (folder / "kustomization.yaml").write_text("kind: Kustomization\nresources: [../base]")

    result = run("explain", folder / "kustomization.yaml", "--exit-code")
    patch = explain(controller(pod({"name": "app", "$patch": "delete"})))

    assert (result.exit_code, patch.exit_code) == (2, 2)
    assert f"kustomize build '{folder}'" in result.stderr
    assert "kustomize build" in patch.stderr


@pytest.mark.parametrize("flag", ["--kubeconfig", "--context"])
def test_a_cluster_that_would_not_be_read_is_an_error(flag):
    assert "only with --live" in explain(WEB, flags=(flag, "prod")).stderr
    assert run("explain", "-", stdin=json.dumps(WEB), env={"PODFIT_KUBECONFIG": "a"}).exit_code == 0
