import re
from dataclasses import replace

import pytest

from policies import MEMORY, Bytes, Policy, Settings, setting
from policies.core.engine.review import Engine
from policies.core.settings.config import ConfigError, read_config
from tests.support.builders import container, pod, record_of, tekton_pod
from tests.support.offline import admit, registry, surroundings

DOUBLE = {"limit-ratio": {"cpu": 2}}
RATIO = {"limit-ratio.cpu": "4"}


def rule(name="a", **body):
    return {"name": name, **body}


def ruled(manifest, *rules, labels=None, **options):
    config = {"rules": list(rules)}
    result = admit(manifest, labels, config=config, **options)
    assert admit(result.pod, labels, config=config, **options).patch == []
    return result


def web(**fields):
    proxy = container("istio-proxy", "1") | {"image": "docker.example/istio/proxyv2:1"}
    app = container("app", "1", others={"example.com/gpu": "1/1"})
    manifest = pod(app, proxy, labels={"pod-template-hash": "5d9c", "runtime": "jvm"}, **fields)
    owner = {"kind": "ReplicaSet", "name": "web-5d9c", "controller": True}
    manifest["metadata"]["ownerReferences"] = [owner]
    return manifest


def having(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


BOTH, PROXY, NEITHER = ["1/2", "1/2"], ["1", "1/2"], ["1", "1"]


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({}, BOTH),
        ({"namespaces": ["shop", "te*"]}, BOTH),
        ({"namespaces": "team"}, BOTH),
        ({"namespaces": ["tea", "eam"]}, NEITHER),
        ({"namespaceSelector": {"matchLabels": {"podfit.io/mode": "enforce"}}}, BOTH),
        ({"namespaceSelector": having("kubernetes.io/metadata.name", "NotIn", "team")}, NEITHER),
        ({"namespaceSelector": having("tier", "DoesNotExist")}, BOTH),
        ({"podSelector": {"matchLabels": {"runtime": "jvm"}}}, BOTH),
        ({"podSelector": {"matchLabels": {"runtime": "jvm", "tier": 1}}}, NEITHER),
        ({"podSelector": having("runtime", "In", "go", "jvm")}, BOTH),
        ({"podSelector": {}}, BOTH),
        ({"owners": ["Deployment"]}, BOTH),
        ({"owners": ["deployment/w*"]}, BOTH),
        ({"owners": ["ReplicaSet/web-*"]}, BOTH),
        ({"owners": ["Deploy", "Deployment/db", "StatefulSet/web"]}, NEITHER),
        ({"resources": ["example.com/*"]}, BOTH),
        ({"resources": ["memory"]}, NEITHER),
        ({"containers": ["istio-*"]}, PROXY),
        ({"images": ["*/proxyv2:*"]}, PROXY),
        ({"containers": ["app"], "images": ["*/proxyv2:*"]}, NEITHER),
        ({"containers": ["istio-*"], "namespaces": ["shop"]}, NEITHER),
        ({"containers": ["istio-*"], "resources": ["example.com/gpu"]}, PROXY),
    ],
)
def test_all_keys_must_match_and_any_entry_of_a_list(match, expected):
    result = ruled(web(), rule(match=match, set=DOUBLE))

    assert result.cpu == expected
    assert result.outcome.rules == ([] if expected == NEITHER else ["a"])


def test_rules_stand_above_labels_and_below_annotations_and_a_later_one_wins():
    later = rule("b", match={"containers": ["app"]}, set={"limit-ratio": {"cpu": 3}})
    overriding = web(annotations={"limit-ratio.cpu": "5"})
    labels = RATIO | {"pod-overrides": "true"}

    assert ruled(web(), later, labels=labels).cpu == ["1/3", "1/4"]
    assert ruled(web(), rule(set=DOUBLE), later, labels=labels).cpu == ["1/3", "1/2"]
    assert ruled(web(), later, rule(set=DOUBLE), labels=labels).cpu == BOTH
    assert ruled(overriding, rule(set=DOUBLE), later, labels=labels).cpu == ["1/5", "1/5"]


def test_a_reason_names_only_the_rule_that_it_came_from():
    unrelated = rule("b", set={"step-fold": False})

    result = ruled(web(), rule(match={"containers": ["app"]}, set=DOUBLE), unrelated, labels=RATIO)

    reasons = {change["container"]: change["why"] for change in result.record["changes"]}
    assert reasons == {"app": "2 x the request (rule a)", "istio-proxy": "4 x the request"}


def test_a_rule_turns_a_policy_off_for_one_container():
    off = rule(match={"containers": ["app"]}, set={"limit-ratio": False})

    assert ruled(web(), off, labels=RATIO).cpu == ["1", "1/4"]


def test_a_skipped_container_stays_skipped_until_a_later_rule_says_otherwise():
    skip = rule("mesh", match={"containers": ["istio-proxy"]}, skip=True)

    result = ruled(web(), skip, rule(set=DOUBLE))

    assert result.cpu == ["1/2", "1"]
    assert "(rule mesh)" in result.withheld
    assert result.warnings == ""
    assert ruled(web(), skip, rule(set=DOUBLE, skip=False)).cpu == BOTH


def test_a_skipped_pod_is_left_as_written_and_told_why():
    result = ruled(
        web(),
        rule("brokers", match={"owners": ["Deployment"]}, skip=True),
        labels={"profile": "batch"},
    )

    assert result.pod["spec"] == web()["spec"]
    assert (result.withheld, result.warnings) == ("the pod is left as written (rule brokers)", "")


def test_rules_do_not_act_in_a_namespace_that_has_not_opted_in():
    assert ruled(web(), rule(set=DOUBLE), labels={"mode": "off"}).patch == []


def test_a_rule_matches_the_pod_as_written_in_the_second_call_too():
    assert ruled(
        pod(container("app")),
        rule(match={"resources": ["cpu"]}, set=DOUBLE),
        labels={"defaults": "true"},
    ).cpu == ["100m"]


def test_a_sidecar_that_comes_between_two_calls_gets_its_rule():
    rules = (
        rule(match={"containers": ["istio-proxy"]}, set=DOUBLE),
        rule("b", set={"step-fold": {"strategy": "spread"}}),
    )
    proxy = container("istio-proxy", "1")
    first = ruled(tekton_pod("1", "1"), *rules, labels=RATIO).pod
    first["spec"]["containers"].append(proxy)

    second = ruled(first, *rules, labels=RATIO)

    assert second.cpu == ["500m/4", "500m/4", "1/2"]
    assert second.record == ruled(tekton_pod("1", "1", beside=[proxy]), *rules, labels=RATIO).record


def test_the_settings_of_a_plugin_work_in_rules():
    class FixedSettings(Settings):
        size: Bytes = setting("1Gi", "The memory request.")

    class Fixed(Policy):
        name, order = "fixed", 1
        settings: FixedSettings

        def propose(self, pod, context, plan):
            for each in pod.containers:
                plan.set_request(each, MEMORY, self.settings.size, "fixed")

    small = rule(match={"containers": ["istio-proxy"]}, set={"fixed": {"size": "64Mi"}})

    assert ruled(web(), small, plugins=[Fixed]).memory == ["", "64Mi"]
    assert ruled(web(), small, labels={"fixed": "true"}, plugins=[Fixed]).memory == ["1Gi", "64Mi"]


@pytest.mark.parametrize(
    ("rules", "error"),
    [
        ({"name": "a"}, "rules: expected a list"),
        ([rule(skip=True), "b"], "rules[1]: expected a mapping"),
        ([{"name": None, "skip": True}], "rules[0].name: a rule needs a name"),
        ([rule(settings=DOUBLE)], "rules.a.settings: unknown key"),
        (
            [rule(skip=True, match={"podSelector": {"matchExpressions": [{"key": "a"}]}})],
            "rules.a.match.podSelector.matchExpressions.operator: '' is not valid; use one of In",
        ),
        ([{"skip": True}], "rules[0].name: a rule needs a name"),
        ([{"nmae": "a", "skip": True}], "rules[0].nmae: unknown key; did you mean name?"),
        ([rule(skip=True), rule(skip=True)], "rules.a: another rule has this name"),
        ([rule(match={"containers": ["x"]})], "rules.a: it does nothing"),
        ([rule(skip=True, set=DOUBLE)], "rules.a.set: a rule that skips cannot set"),
        ([rule(skip="ture")], "rules.a.skip: 'ture' is not valid; did you mean true?"),
        ([rule(skip=True, match=None)], "rules.a.match: it is empty"),
        (
            [rule(skip=True, match={"container": ["x"]})],
            "rules.a.match.container: unknown key; did you mean containers?",
        ),
        ([rule(skip=True, match={"podselector": {}})], "did you mean podSelector?"),
        ([rule(skip=True, match={"containers": []})], "rules.a.match.containers: it is empty"),
        ([rule(skip=True, match={"containers": [{"name": "x"}]})], "expected a single value"),
        ([rule(skip=True, match={"owners": ["db-*"]})], "'db-*' is not like StatefulSet"),
        ([rule(skip=True, match={"podSelector": {"app": "x"}})], "podSelector.app: unknown key"),
        (
            [rule(skip=True, match={"podSelector": having("a", "Within", "b")})],
            "operator: 'Within'",
        ),
        ([rule(skip=True, match={"podSelector": having("a", "In")})], "In takes some"),
        (
            [rule(set={"limit-ratio": {"cpus": 2}})],
            "rules.a.set.limit-ratio.cpus: unknown key; did you mean cpu?",
        ),
        ([rule(set={"limit-ratio": {"cpu": 0}})], "rules.a.set.limit-ratio.cpu: '0' is not"),
        ([rule(set={"quota-share": 2})], "rules.a.set.quota-share: '2' is not"),
        ([rule(set={"mode": "off"})], "rules.a.set.mode: unknown key"),
        *(
            (
                [rule(match={"images": ["*"]}, set={key: False})],
                f"rules.a.set.{key}: this concerns the whole pod",
            )
            for key in ("step-fold", "opportunistic", "keep-guaranteed")
        ),
        ([rule(skip=True)] * 1001, "rules: there are more than 1000"),
    ],
)
def test_a_bad_rule_is_named_with_its_key(rules, error):
    with pytest.raises(ConfigError, match=re.escape(error)):
        read_config({"rules": rules}, registry())


def test_the_label_skips_containers_beside_those_that_the_pod_names():
    manifest = pod(*(container(name, "1") for name in "abcd"), annotations={"skip-containers": "c"})
    labels = RATIO | {"skip-containers": "a.b"}

    assert admit(manifest, labels).cpu == ["1", "1", "1/4", "1/4"]
    assert admit(manifest, labels | {"pod-overrides": "opt-out"}).cpu == ["1", "1", "1", "1/4"]


@pytest.mark.parametrize(
    ("annotation", "cpu", "is_ignored"),
    [
        ({"mode": "off"}, "1", False),
        ({"limit-ratio.cpu": "9"}, "1/4", True),
        ({"profile": "strict"}, "1/4", True),
        ({"quota-share": "1"}, "1/4", True),
        ({"enforce-percent": "0"}, "1/4", True),
    ],
)
def test_opt_out_lets_a_pod_leave_and_nothing_else(annotation, cpu, is_ignored):
    result = admit(
        pod(container("app", "1"), annotations=annotation), RATIO | {"pod-overrides": "opt-out"}
    )

    assert result.cpu == [cpu]
    assert ("ignored" in result.warnings) == is_ignored


def enforced(percent, replica="0"):
    engine, around = Engine(registry()), surroundings({"enforce-percent": percent})

    def mode(name):
        manifest = pod(container("app"))
        owner = {"kind": "StatefulSet", "name": name, "controller": True}
        manifest["metadata"] = {"name": f"{name}-{replica}", "ownerReferences": [owner]}
        return engine.review(manifest, around).mode

    return {index for index in range(500) if mode(f"db-{index}") == "enforce"}


def test_a_staged_roll_out_takes_whole_workloads_and_only_ever_adds():
    tenth, half = enforced("10"), enforced("50")

    assert set() == enforced("0") < tenth < half < enforced("100") == set(range(500))
    assert (len(tenth), len(half)) == pytest.approx((50, 250), abs=25)
    assert enforced("10", replica="1") == tenth
    assert enforced("ten") == set()


def test_a_workload_that_awaits_the_roll_out_is_audited_and_told_why():
    result = admit(tekton_pod("1", "1"), {"enforce-percent": "0"})

    assert result.cpu == ["1", "1"]
    assert record_of(result.pod, "would-change")["changes"]
    assert "outside podfit.io/enforce-percent=0" in result.warnings


@pytest.mark.parametrize(
    ("default", "namespace", "labels", "mode"),
    [
        ("audit", "team", {}, "audit"),
        ("Enforce", "team", {}, "enforce"),
        (False, "team", {}, "off"),
        ("enforce", "team", {"podfit.io/mode": "off"}, "off"),
        ("enforce", "kube-system", {}, "off"),
    ],
)
def test_the_default_mode_is_for_namespaces_with_no_label(default, namespace, labels, mode):
    engine = Engine(registry(), read_config({"defaultMode": default}, registry()))
    around = replace(surroundings(), namespace=namespace, labels=labels)

    assert engine.review(pod(container("app")), around).mode == mode


def test_a_rule_takes_back_the_namespaces_skip_but_not_the_pods():
    config = {"rules": [{"name": "all", "match": {}, "skip": False}]}
    labels = {"limit-ratio.cpu": "2", "skip-containers": "a", "pod-overrides": "opt-out"}
    manifest = pod(container("a", "1"), container("b", "1"), annotations={"skip-containers": "b"})

    assert admit(manifest, labels, config=config).cpu == ["1/2", "1"]


def test_a_reason_does_not_name_a_rule_that_was_overridden():
    config = {"rules": [{"name": "two", "match": {}, "set": {"limit-ratio": {"cpu": 2}}}]}
    manifest = pod(container("app", "1"), annotations={"limit-ratio.cpu": "8"})

    result = admit(manifest, {"pod-overrides": "true"}, config=config)

    assert result.record["changes"][0]["why"] == "8 x the request"


def test_a_rule_for_containers_cannot_time_the_pods_boost():
    rule = {
        "name": "jvm",
        "match": {"images": ["jvm"]},
        "set": {"startup-boost": {"timeout": "9m"}},
    }

    with pytest.raises(ConfigError, match=r"rules.jvm.set.startup-boost.timeout: .* whole pod"):
        admit(pod(container("app")), config={"rules": [rule]})


def test_a_namespace_may_skip_a_container_that_a_pod_does_not_have():
    assert admit(pod(container("proxy")), {"skip-containers": "istio-proxy"}).warnings == ""


@pytest.mark.parametrize("key", ["namespaces", "owners", "resources", "containers", "images"])
def test_a_list_without_its_brackets_is_an_error(key):
    rule = {"name": "mesh", "match": {key: "a, b"}, "skip": True}

    with pytest.raises(ConfigError, match=rf"rules.mesh.match.{key}: .* write a list"):
        admit(pod(container("app")), config={"rules": [rule]})
