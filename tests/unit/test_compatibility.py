"""What a release offered and stored still works. `released/` was written by releases."""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest
import yaml

import policies
from policies.core.engine.review import Engine
from policies.core.record.annotation import RECORD_ANNOTATION, read_record
from policies.right_size.history import read_history
from tests.support import interface
from tests.support.builders import container, pod, sizes, tekton_pod
from tests.support.commands import controller, namespace, report
from tests.support.offline import admit, registry
from webhook.config.file import parse_config

RELEASED = Path(__file__).parent / "released"
OFFERED = yaml.safe_load((RELEASED / "interface.yaml").read_text())
PODS = json.loads((RELEASED / "pods.json").read_text())
RUNS, DAYS = yaml.safe_load_all((RELEASED / "histories.yaml").read_text())
MEASURED_AT = datetime.fromisoformat(RUNS["spec"]["updated"]).timestamp()
# Each has its upgrade step in CHANGELOG.md.
REMOVED = {"controller.spareCapacity.interval"}


@pytest.mark.parametrize("kind", interface.LISTS)
def test_no_name_has_gone(kind):
    assert set(OFFERED[kind]) - set(interface.LISTS[kind]()) - REMOVED == set()


def test_labels_annotations_and_profiles_are_still_known():
    labels = {f"podfit.io/{key}": "?" for key in OFFERED["labels"]}
    labels |= {"podfit.io/mode": "audit", "podfit.io/pod-overrides": "true"}
    annotations = {f"podfit.io/{key}": "app" for key in OFFERED["annotations"]}

    for profile in OFFERED["profiles"]:
        selection = Engine(registry()).selection(
            labels | {"podfit.io/profile": profile}, annotations
        )

        assert selection.mode == "audit"
        assert [each.message for each in selection.problems if "unknown key" in each.message] == []


@pytest.mark.parametrize(("name", "members"), OFFERED["members"].items())
def test_the_plugin_api_keeps_its_members(name, members):
    exported = getattr(policies, name)

    assert set(members) - {*dir(exported), *exported.__annotations__} == set()


def test_explain_keeps_its_json_keys():
    explained = report(controller(tekton_pod("1", "1/2")), flags=("--profile", "burst"))

    assert set(OFFERED["explain_json"]) - set(interface.paths(explained)) == set()


@pytest.mark.parametrize("case", PODS, ids=lambda case: str(case["labels"]))
def test_a_stored_record_opens_whole_and_is_undone(case):
    text = case["stored"]["metadata"]["annotations"][RECORD_ANNOTATION]

    copy = admit(case["stored"], {"step-fold": "false"})

    assert read_record(text).as_json() == json.loads(text)
    assert case["stored"]["spec"] != case["written"]["spec"]
    for resource in ("cpu", "memory", "podfit.io/spare-cpu"):
        assert sizes(copy.pod, resource) == sizes(case["written"], resource)


@pytest.mark.parametrize(
    ("history", "restart", "cpu"),
    [(RUNS, "Never", ("194m", "31m")), (DAYS, "Always", ("175m", "32m"))],
    ids=["runs", "service"],
)
def test_a_stored_history_gives_the_same_sizes(history, restart, cpu, monkeypatch):
    monkeypatch.setattr("time.time", lambda: MEASURED_AT)
    containers = container("app", "1", "256Mi/512Mi"), container("proxy", None, "1Gi")
    template = pod(*containers, restartPolicy=restart)
    workload = controller(template, *history["spec"]["workload"].split("/"))
    flags = "--set", "right-size=true", "--set", "right-size.oom-limit-max=1Gi"

    (found,) = report(namespace(), workload, history, flags=flags)["workloads"]

    assert [each["after"] for each in found["containers"]] == [
        {"requests": {"cpu": cpu[0], "memory": "512Mi"}, "limits": {"memory": "768Mi"}},
        {"requests": {"cpu": cpu[1], "memory": "176Mi"}, "limits": {}},
    ]


@pytest.mark.parametrize("history", [RUNS, DAYS], ids=["runs", "service"])
def test_a_stored_history_loses_nothing_when_it_is_written_again(history):
    written = read_history(history, MEASURED_AT).manifest("team", MEASURED_AT)

    def figures(entry):
        return (
            entry.get("written"),
            entry["writtenAt"],
            re.findall(r"\S*\d\S*", entry["measurements"].replace("=", " ")),
        )

    assert written["metadata"]["name"] == history["metadata"]["name"]
    assert {(s["container"], s["resource"]): figures(s) for s in written["spec"]["series"]} == {
        (each["name"], resource): figures(each[resource])
        for each in history["spec"]["containers"]
        for resource in ("cpu", "memory")
    }


def test_a_stored_config_file_means_the_same():
    content = (RELEASED / "config.yaml").read_bytes()
    document = yaml.safe_load(content)

    config = parse_config(content, "config.yaml", registry())

    assert config.unavailable == {"startup-boost"}
    assert (
        admit(tekton_pod("1", "1"), {"profile": "team-ci"}, config=document).cpu == ["500m/6"] * 2
    )
    assert admit(pod(container("app")), config=document).cpu == ["100m"]
