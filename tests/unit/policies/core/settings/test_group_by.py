"""Workloads that a rule's `groupBy` or the pod's own annotation names."""

import pytest

from policies.core.engine.reapply import keep_stored_sizes
from policies.core.settings.config import ConfigError, read_config
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod
from tests.support.commands import autoscaler, explain
from tests.support.offline import admit, registry
from tests.support.systems import pods_of
from tests.support.usage import history_of, observed
from webhook.accounting.reservation import read_reservation

GROUP = "podfit.io/group"
BY_JOB = {"name": "ci", "groupBy": {"labels": ["job"], "annotations": ["example.com/step"]}}
ON = {"right-size": "true"}


def run(name, job="build", step="test", **annotations):
    annotations |= {"example.com/step": step} if step else {}
    app = container("app", "1", "4Gi")
    manifest = pod(app, labels={"job": job}, annotations=annotations, restartPolicy="Never")
    manifest["metadata"] |= {"name": name, "generateName": None}
    return manifest


def ruled(manifest, labels=None, *objects, rules=(BY_JOB,)):
    config = {"rules": list(rules)}
    result = admit(manifest, labels, *objects, config=config)
    assert admit(result.pod, labels, *objects, config=config).patch == []
    return result


def learned_as(manifest):
    return observed(manifest, {}, name=manifest["metadata"]["name"]).workload


@pytest.mark.parametrize("mode", ["enforce", "audit"])
@pytest.mark.parametrize("policies", [{}, ON])
def test_the_controller_finds_the_group_on_the_pod(mode, policies):
    assert learned_as(ruled(run("a"), policies | {"mode": mode}).pod) == "Group/ci/build/test"


def test_a_run_is_sized_from_those_with_its_values():
    history = history_of(ruled(run("a"), {"mode": "audit"}).pod, {"app": (100, 200)}, times=3)

    assert ruled(run("d"), ON, history).memory != ["4Gi"]
    assert ruled(run("e", step="lint"), ON, history).memory == ["4Gi"]


@pytest.mark.parametrize(
    ("manifest", "workload"),
    [
        (run("a", step=None), "Pod/a"),
        (run("a", step=None, group="ci/build/test"), "Pod/a"),
        (run("a", group="copied"), "Group/ci/build/test"),
        (run("a", workload="mine"), "Workload/mine"),
        (run("a", step="x/y%"), "Group/ci/build/x%2Fy%25"),
    ],
)
def test_which_group_a_pod_gets(manifest, workload):
    result = ruled(manifest)

    assert (learned_as(result.pod), result.warnings) == (workload, "")


def test_long_values_are_shortened_and_stay_apart():
    one, other = (learned_as(ruled(run("a", step="s" * 9000 + end)).pod) for end in "12")

    assert one != other
    assert len(one) < 320


def test_the_last_rule_whose_keys_the_pod_has_decides():
    rules = ({"name": "plain", "groupBy": {"labels": "job"}}, BY_JOB)

    assert learned_as(ruled(run("a"), rules=rules).pod) == "Group/ci/build/test"
    assert learned_as(ruled(run("a", step=None), rules=rules).pod) == "Group/plain/build"


def test_no_group_is_written_where_that_would_do_harm():
    full = run("a", **{"example.com/filler": "x" * (256 * 1024 - 50)})
    pod_level = run("a")
    pod_level["spec"]["resources"] = {"limits": {"cpu": "2"}}

    assert ruled(run("a"), {"mode": "off"}).patch == []
    assert ruled(full).patch == []
    assert ruled(pod_level).patch == []


@pytest.mark.parametrize(
    ("manifest", "owner", "matches"),
    [
        (run("a"), "Group/ci/build/*", True),
        (run("a"), "Pod/a", True),
        (run("a", step=None, group="ci/build/test"), "Group", False),
        (run("a", workload="mine"), "Workload/mine", True),
        (run("a", workload="mine"), "Pod/a", True),
    ],
)
def test_owners_matches_the_given_name_and_the_plain_one(manifest, owner, matches):
    rule = {"name": "skip", "match": {"owners": [owner]}, "skip": True}

    assert ("skip" in ruled(manifest, rules=(rule, BY_JOB)).outcome.rules) == matches


@pytest.mark.parametrize("named", [lambda n: {"step": n}, lambda n: {"step": None, "workload": n}])
def test_a_roll_out_takes_a_named_workload_whole(named):
    def modes(name):
        runs = (run(f"run-{index}", **named(name)) for index in range(6))
        return "".join({ruled(each, {"enforce-percent": "50"}).outcome.mode for each in runs})

    assert {modes(name) for name in "abcdefgh"} == {"audit", "enforce"}


@pytest.mark.parametrize(
    ("system", "workload", "annotations", "target"),
    [
        ("kubernetes", "Deployment/web", {"podfit.io/workload": "mine"}, "web"),
        ("knative", "KnativeService/shop", {}, "shop-01001-deployment"),
    ],
)
def test_an_autoscaler_goes_by_what_it_targets(system, workload, annotations, target):
    manifest = pods_of(system)[workload]
    manifest["metadata"] |= {"annotations": annotations, "uid": "1", "namespace": "team"}
    manifest["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    manifest["spec"] |= {"containers": [container("app", "1/2")], "nodeName": "node"}
    lower = {"overcommit.cpu": "10"}

    assert admit(manifest, lower).cpu == ["200m/2"]
    assert admit(manifest, lower, autoscaler(target)).cpu == ["1/2"]
    assert read_reservation(StoredPod(manifest)).owner == ("Deployment", target)


def test_a_pod_that_is_replaced_by_its_manifest_stays_in_its_group():
    stored = ruled(run("a"), {"limit-ratio.cpu": "2"}).pod

    assert keep_stored_sizes(run("a"), stored).annotations[GROUP] == "ci/build/test"


def test_explain_shows_a_named_workload():
    assert "Workload/mine" in explain(run("a", workload="mine")).stdout


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"groupBy": None}, "groupBy: it is empty"),
        ({"groupBy": {"labels": []}}, "groupBy: it is empty"),
        ({"groupBy": ["job"]}, "groupBy: expected a mapping"),
        ({"groupBy": {"label": ["job"]}}, "did you mean labels"),
        ({"groupBy": {"labels": "job, step"}}, "groupBy.labels: .* is not a key"),
        ({"groupBy": {"labels": "job"}, "match": {"images": "a"}}, "concerns the whole pod"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(ConfigError, match=message):
        read_config({"rules": [{"name": "ci", **body}]}, registry())
