"""What the chart renders, and the files that must stay in step with it."""

import base64
import itertools
import json
import os
import re
import subprocess
import tomllib
from fractions import Fraction
from unittest import mock

import pytest
import yaml

from policies.core.settings.config import ConfigError, read_config
from tests.harness.chart import CHART, KUSTOMIZE_BASE, kustomize_base, render, succeeded, template
from tests.harness.tools import ROOT, tool
from webhook.cli.controller import controller
from webhook.config.plugins import load_registry

EVERYTHING = {
    "autoscaling": {"enabled": True},
    "networkPolicy": {"enabled": True, "webhookFrom": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]},
    "dashboard": {"enabled": True},
    "controller": {
        "startupBoost": {"enabled": True},
        "spareCapacity": {"enabled": True},
        "learn": {"enabled": True},
        "prometheus": {"url": "https://mimir.example", "caConfigMap": "ca", "headers": {"Org": 7}},
    },
    "hostNetwork": True,
    "port": 19443,
    "image": {"repository": "registry.example/podfit", "digest": "sha256:" + "0" * 64},
    "imagePullSecrets": [{"name": "login"}],
    "tolerations": [{"operator": "Exists"}],
    "podLabels": {"team": "no"},
    "podAnnotations": {"note": "a: b\n#c"},
    "webhook": {"namespaceExpressions": [{"key": "legacy", "operator": "DoesNotExist"}]},
    "check": {"probeNamespace": "default"},
    "defaultMode": "enforce",
    "rules": [{"name": "mesh", "match": {"containers": ["istio-proxy"]}, "skip": True}],
}


def run(program, *arguments):
    command = [tool(program), *arguments]
    return succeeded(subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False))


def config_of(objects):
    return yaml.safe_load(objects["ConfigMap", "podfit"]["data"]["config.yaml"])


@pytest.mark.parametrize("values", [None, EVERYTHING, {"tls": {"mode": "cert-manager"}}])
def test_two_renders_are_identical_and_helm_3_agrees(values):
    assert succeeded(template(values=values)) == succeeded(template(values=values))
    assert render(values, program="helm3") == render(values)


@pytest.mark.parametrize("release", ["podfit", "a.b", "1", "x" * 53])
def test_the_api_server_takes_every_option_under_any_release_name(plane, release):
    text = succeeded(template(values=EVERYTHING, release=release, namespace="kube-public"))

    result = plane.kube.kubectl("create", "--dry-run=server", "-f", "-", stdin=text)

    # Admission cannot find a class or an account that was only created in a dry run.
    not_found = re.compile("no PriorityClass|error looking up service account")
    assert [line for line in result.stderr.splitlines() if not not_found.search(line)] == []
    assert "horizontalpodautoscaler" in result.stdout


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replica": 3}, "replica"),
        ({"webhook": {"failurePolicy": "ignore"}}, "failurePolicy"),
        ({"controller": {"spareCapacity": {"dryrun": True}}}, "dryrun"),
        ({"controller": {"spareCapacity": {"admitThreshold": 75}}}, "admitThreshold"),
        ({"controller": {"spareCapacity": {"interval": "1m"}}}, "is now controller.interval"),
        ({"controller": {"prometheus": {"headers": {"a": 1}, "headersSecret": "b"}}}, "not both"),
        ({"controller": {"prometheus": {"labels": {"a": "b"}}}}, "needs controller.prometheus.url"),
        ({"controller": {"interval": "fast"}}, "interval"),
        ({"resources": {"request": {"cpu": 1}}}, "request"),
        ({"profiles": {"team ci": {}}}, "team ci"),
        ({"defaultMode": "on"}, "defaultMode"),
        ({"defaultMode": True}, "defaultMode"),
        ({"rules": {"name": "mesh"}}, "rules"),
        (
            {"rules": [{"name": "mesh", "mach": {}}]},
            "rules.mesh.mach: unknown key; did you mean match?",
        ),
        ({"rules": [{"x": 1}]}, "rules[0].x: unknown key; use one of name, match, set, skip"),
        (
            {"rules": [{"name": "jvm", "match": {"namespaceselector": {}}}]},
            "rules.jvm.match.namespaceselector: unknown key; did you mean namespaceSelector?",
        ),
        ({"hostNetwork": True}, "port 10250 is the kubelet's"),
        ({"port": 8080}, "must differ"),
        ({"autoscaling": {"enabled": True, "minReplicas": 7}}, "minReplicas is above"),
        ({"podLabels": {"app.kubernetes.io/name": "x"}}, "podLabels cannot set"),
        ({"check": {"probeNamespace": "podfit"}}, "never sizes pods in podfit"),
        ({"check": {"probeNamespace": "kube-system"}}, "never sizes pods in kube-system"),
        ({"tls": {"mode": "secret"}}, "needs tls.secretName"),
        ({"tls": {"secretName": "own"}}, "need tls.mode=secret"),
        ({"tls": {"issuerRef": {"name": "own"}}}, "needs tls.mode=cert-manager"),
        ({"tls": {"mode": "secret", "secretName": "own", "caBundle": "LS0t"}}, "must be PEM"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, message):
    result = template(values=values)

    assert result.returncode == 1
    assert message in result.stderr


@pytest.mark.parametrize("job", ["startupBoost", "spareCapacity", "learn"])
def test_values_from_before_a_job_existed_still_render(job):
    """`helm upgrade --reuse-values` keeps the defaults of the release that was installed."""
    later = dict.fromkeys(("learn", "resize", "prometheus", "account", "events"))
    enabled = {"controller": {job: {"enabled": True}}, "networkPolicy": {"enabled": True}}

    assert render(enabled | {"controller": later | enabled["controller"]}) == render(enabled)


def test_the_defaults_are_safe():
    objects = render()

    webhook, reapply = objects["MutatingWebhookConfiguration", "podfit"]["webhooks"]
    spec = objects["Deployment", "podfit"]["spec"]["template"]["spec"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 3)
    assert (webhook["reinvocationPolicy"], webhook["sideEffects"]) == ("IfNeeded", "None")
    assert "caBundle" not in webhook["clientConfig"]
    assert "path" not in webhook["clientConfig"]["service"]
    assert reapply["clientConfig"] == webhook["clientConfig"]
    assert "data" not in objects["Secret", "podfit-tls"]
    assert "runAsUser" not in json.dumps(spec)
    assert spec["enableServiceLinks"] is False
    assert "--shutdown-delay=10" in spec["containers"][0]["args"]
    assert spec["terminationGracePeriodSeconds"] == 30


@pytest.mark.parametrize(
    ("controller", "unavailable"),
    [
        ({}, "startup-boost opportunistic right-size"),
        ({"startupBoost": {"enabled": True}}, "opportunistic right-size"),
        ({"spareCapacity": {"enabled": True}}, "startup-boost right-size"),
        (
            {"spareCapacity": {"enabled": True, "dryRun": True}},
            "startup-boost opportunistic right-size",
        ),
        ({"learn": {"enabled": True}}, "startup-boost opportunistic"),
    ],
)
def test_a_policy_is_unavailable_without_its_controller(controller, unavailable):
    assert config_of(render({"controller": controller}))["unavailable"] == unavailable.split()


def test_labels_that_pick_a_cluster_reach_the_controller():
    prometheus = {"url": "http://thanos:9090", "labels": {"cluster": "a: b", "location": ""}}
    chart = render({"controller": {"learn": {"enabled": True}, "prometheus": prometheus}})

    (container,) = chart["Deployment", "podfit-controller"]["spec"]["template"]["spec"][
        "containers"
    ]

    expected = {"--prometheus-label=cluster=a: b", "--prometheus-label=location="}
    assert expected <= set(container["args"])


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_profiles_arrive_as_written(program):
    profiles = {
        "on": {"limit-ratio": {"cpu": 2.5, "memory-max": 8589934592}, "step-fold": False},
        "bare": {"defaults": {}},
    }

    assert config_of(render({"profiles": profiles}, program=program))["profiles"] == profiles


@pytest.mark.parametrize("program", ["helm", "helm3"])
def test_rules_arrive_as_written(program):
    selector = {"matchLabels": {"a": "on"}}
    match = {key: ["*"] for key in ("namespaces", "owners", "resources", "containers", "images")}
    rules = [
        {"name": "no", "match": match | {"namespaceSelector": selector}, "skip": True},
        {"name": "b", "match": {"podSelector": selector}, "set": {"defaults": None}},
    ]

    assert config_of(render({"rules": rules}, program=program))["rules"] == rules


@pytest.mark.parametrize("rule", [{"?": 1}, {"match": {"?": 1}}])
def test_the_chart_knows_the_same_keys_of_a_rule_as_podfit(rule):
    values = {"rules": [{"name": "a"} | rule]}

    with pytest.raises(ConfigError, match="use one of") as refusal:
        read_config(values, load_registry())

    assert f"{refusal.value}\n" in template(values=values).stderr


@pytest.mark.parametrize("program", ["helm", "helm3"])
@pytest.mark.parametrize("typed", ["off", "'off'", "null"])
def test_the_default_mode_is_off_however_it_is_typed(tmp_path, typed, program):
    (file := tmp_path / "values.yaml").write_text(f"defaultMode: {typed}\nrules:\n")
    values = {"controller": {"spareCapacity": {"enabled": True}}}

    objects = render(values, f"--values={file}", program=program)

    assert objects == render(values)
    assert read_config(config_of(objects), load_registry()).default_mode == "off"


@pytest.mark.parametrize(
    ("flags", "share"),
    [
        ("enabled=true", "3/4"),
        ("enabled=true admitThreshold=0.8", "4/5"),
        ("enabled=true admitThreshold=0.8 maxOverallocation=0.35", "7/20"),
        ("enabled=true admitThreshold=1 reclaimThreshold=1 maxOverallocation=2", "1"),
    ],
)
def test_the_webhook_is_told_the_most_that_a_node_can_offer(flags, share):
    objects = render(None, *(f"--set=controller.spareCapacity.{each}" for each in flags.split()))

    assert read_config(config_of(objects), load_registry()).spare_node_share == Fraction(share)


def controller_of(objects):
    return objects["Deployment", "podfit-controller"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("job", ["spareCapacity", "learn", "account"])
def test_every_job_that_measures_gets_the_interval(job):
    objects = render({"controller": {"interval": "1m", job: {"enabled": True}}})

    assert "--interval=1m" in controller_of(objects)["args"]


def learning_from_prometheus(**prometheus):
    prometheus["url"] = "https://mimir.example"
    return render({"controller": {"learn": {"enabled": True}, "prometheus": prometheus}})


def test_headers_reach_the_controller_through_a_secret_alone():
    objects = learning_from_prometheus(headers={"X-Key": "s3 cr:et", "X-Org": 12345678})

    (variable,) = controller_of(objects)["env"]
    reference = variable["valueFrom"]["secretKeyRef"]
    text = base64.b64decode(objects["Secret", reference["name"]]["data"][reference["key"]]).decode()
    with mock.patch.dict(os.environ, {variable["name"]: text}):
        given = controller.make_context("controller", []).params["prometheus_header"]
    assert [each for each in given if each] == ["X-Key: s3 cr:et", "X-Org: 12345678"]
    assert "s3 cr" not in str(objects)
    changed = learning_from_prometheus(headers={"X-Key": "other"})
    assert changed["Deployment", "podfit-controller"] != objects["Deployment", "podfit-controller"]


def test_headers_can_come_from_a_secret_of_ones_own():
    objects = learning_from_prometheus(headersSecret="own")

    (variable,) = controller_of(objects)["env"]
    assert variable["valueFrom"]["secretKeyRef"] == {"name": "own", "key": "headers"}
    assert [name for kind, name in objects if kind == "Secret"] == ["podfit-tls"]


def value_paths(node, schema, path=""):
    """Each setting in values.yaml, which the schema must know by name."""
    if "$ref" in schema:
        definitions = json.loads((CHART / "values.schema.json").read_text())["definitions"]
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if not node or "properties" not in schema or path.endswith("resources."):
        yield path.removesuffix(".")
        return
    assert schema["additionalProperties"] is False, path
    for key, child in node.items():
        yield from value_paths(child, schema["properties"][key], f"{path}{key}.")


def test_every_value_is_in_the_schema():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())

    assert "controller.learn.enabled" in list(value_paths(values, schema))


def test_the_chart_and_the_image_have_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert f"IMAGE ?= podfit:{version}\n" in (ROOT / "Makefile").read_text()


def test_every_dependency_is_pinned_and_stays_so_when_the_pins_are_renewed():
    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = names(itertools.chain(project["dependencies"], *extras.values()))
    recipe = re.search(r"^constraints:.*(\n\t.*)+", (ROOT / "Makefile").read_text(), re.MULTILINE)

    assert needed - names((ROOT / "constraints.txt").read_text().split()) == set()
    assert f"'.[{','.join(sorted(extras))}]'" in recipe[0]


def test_the_kustomize_base_is_the_chart():
    assert KUSTOMIZE_BASE.read_text() == kustomize_base(), "run `make manifests`"
    built = yaml.safe_load_all(run("kustomize", "build", "manifests"))
    identities = {(each["kind"], each["metadata"]["name"]) for each in built}
    assert identities == {("Namespace", "podfit"), *render()}


def test_the_workflow_is_valid():
    assert run("actionlint", *(ROOT / ".github" / "workflows").iterdir()) == ""
