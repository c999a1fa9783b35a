import subprocess
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from tests.harness.chart import render, template
from tests.harness.podfit import PODFIT
from webhook.cli.controller import controller

SPARE = "--spare-capacity"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give one or more of --startup-boost, --spare-capacity"),
        (["--startup-boost", "--spare-dry-run"], "--spare-dry-run goes with --spare-capacity"),
        (["--learn", "--namespace-selector=a=b"], "--namespace-selector goes with --resize"),
        (["--learn", "--config=a.yaml"], "--config goes with --resize"),
        ([SPARE, "--admit-threshold=75"], "'75' is not a number above 0, up to 1"),
        ([SPARE, "--admit-threshold=0.95"], "0.95 is above --reclaim-threshold 0.9"),
        ([SPARE, "--max-overallocation=nan"], "'nan' is not a number above 0"),
        ([SPARE, "--interval=15"], "'15' is not a duration"),
        ([SPARE, "--lease-duration=0s"], "'0s' is not whole seconds between 1s and 1h"),
        ([SPARE, "--interval=0s"], "'0s' is not between 100ms and 1h"),
        ([SPARE, "--node-selector=pool: a"], "'pool: a' is not a label selector"),
        ([SPARE, "--lease=podfit"], "'podfit' is not NAMESPACE/NAME"),
    ],
)
def test_bad_flags_are_named(flags, message):
    result = CliRunner().invoke(controller, flags)

    assert result.exit_code == 2
    assert message in result.output


def test_without_a_cluster_there_is_one_line():
    command = [*PODFIT, "controller", "--startup-boost"]

    result = subprocess.run(command, capture_output=True, text=True, check=False)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "no-kubeconfig" in result.stderr


def controller_objects(**values):
    rendered = render({"controller": values}).items()
    return {
        kind: each
        for (kind, name), each in rendered
        if name.endswith(("-controller", "-opportunistic"))
    }


def test_the_chart_has_no_controller_by_default():
    assert controller_objects() == {}


WATCHING = {"list pods", "watch pods"}
BOOSTING = {"patch pods/status", "patch pods/resize", "create events"}
MEASURING = {"list nodes", "watch nodes", "list metrics.k8s.io/nodes", "get metrics.k8s.io/pods"}
OFFERING = {"patch nodes/status", "create pods/eviction", "create events"}
ON = {"enabled": True}


@pytest.mark.parametrize(
    ("values", "rights"),
    [
        ({"startupBoost": ON}, BOOSTING),
        ({"spareCapacity": ON}, MEASURING | OFFERING),
        ({"spareCapacity": ON | {"dryRun": True}}, MEASURING),
        ({"startupBoost": ON, "spareCapacity": ON}, BOOSTING | MEASURING | OFFERING),
    ],
)
def test_each_job_has_only_its_own_rights(values, rights):
    objects = controller_objects(**values)

    granted = {
        f"{verb} {group}{group and '/'}{resource}"
        for rule in objects["ClusterRole"]["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert granted == WATCHING | rights
    assert ("PriorityClass" in objects) == (rights >= OFFERING)


def test_a_selector_stays_text_in_the_chart():
    selector = "!gpu,pool in (a, b): #x"

    deployment = controller_objects(spareCapacity=ON | {"nodeSelector": selector})["Deployment"]

    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert f"--node-selector={selector}" in container["args"]


def test_the_chart_refuses_thresholds_that_would_evict_what_they_admit():
    values = {"controller": {"spareCapacity": ON | {"admitThreshold": "0.95"}}}

    assert "admitThreshold is above reclaimThreshold" in template(values=values).stderr


def test_a_config_in_the_environment_does_not_stop_a_job_that_needs_none(monkeypatch):
    monkeypatch.setattr("webhook.controller.start.run_controller", started := Mock())

    result = CliRunner().invoke(controller, ["--startup-boost"], env={"PODFIT_CONFIG": "a.yaml"})

    assert (result.exit_code, started.call_count) == (0, 1)
