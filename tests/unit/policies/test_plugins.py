import sys
from dataclasses import dataclass

import pydantic
import pytest

from policies import Policy, Settings, setting
from policies.core.settings.registry import InvalidPolicyError, validate_policy
from policies.limit_ratio import LimitRatio
from policies.step_fold import StepFold
from policies.testing import run_policy
from tests.support.builders import container, pod, task_run, tekton_pod
from tests.support.offline import admit


def plugin(propose, **attributes):
    def method(_self, pod, _context, plan):
        return propose(pod.containers[0], plan)

    return type(
        "Plugin",
        (Policy,),
        {"name": "plugin", "order": 1, "on_by_default": True, "propose": method, **attributes},
    )


def fail_halfway(app, plan):
    plan.set_limit(app, "cpu", 9000, "why")
    raise KeyError("the value of an env variable")


@dataclass(frozen=True)
class FrozenError(Exception):
    pass


def fail_frozen(_app, _plan):
    raise FrozenError


def generate(app, plan):
    yield plan.set_limit(app, "cpu", 9000, "why")


@pytest.mark.parametrize(
    ("propose", "cause"),
    [
        (fail_halfway, "KeyError"),
        (fail_frozen, "FrozenError"),
        (lambda app, plan: sys.exit(1), "SystemExit"),
        (generate, "`propose` must write into the plan, and return nothing"),
        (
            lambda app, plan: plan.set_limit(app, "cpu", 1.5, "why"),
            "an amount must be an int, not float",
        ),
        (
            lambda app, plan: plan.set_request(app, "cpu", None, "why"),
            "an amount must be an int, not NoneType",
        ),
        (lambda app, plan: plan.set_limit(app, "cpu", -1, "why"), "an amount cannot be negative"),
        (
            lambda app, plan: plan.set_limit(app, "cpus", 1, "why"),
            "'cpus' is not a resource that podfit can change",
        ),
        (
            lambda app, plan: plan.set_limit("app", "cpu", 1, "why"),
            "it named something that is not one of the pod's containers",
        ),
        (
            lambda app, plan: plan.set_limit(app, "cpu", 9000, ""),
            "every reason and name must be some text",
        ),
        (lambda app, plan: app.requests.update(cpu=1), "AttributeError"),
    ],
)
def test_a_policy_that_raises_or_proposes_nonsense_affects_only_itself(propose, cause):
    result = admit(tekton_pod("1", "1"), plugins=[plugin(propose)])

    assert result.cpu == ["1", "0"]
    assert (
        result.warnings
        == f"podfit: plugin withheld a change to the pod: the policy failed: {cause}"
    )
    assert list(result.outcome.failures) == ["plugin"]


@pytest.mark.parametrize(
    ("propose", "cause"),
    [
        (lambda app, plan: plan.set_limit(app, "cpu", 10**30, "why"), "too large"),
        (lambda app, plan: plan.set_limit(app, "example.com/gpu", 500, "why"), "whole units"),
        (
            lambda app, plan: plan.set_request(app, "example.com/gpu", 1000, "why"),
            "must equal the limit",
        ),
        (
            lambda app, plan: plan.set_priority_class("none", "why"),
            "there is no PriorityClass none",
        ),
    ],
)
def test_the_guard_stands_behind_a_plugin(propose, cause):
    manifest = pod(container("app", "1"))

    result = admit(manifest, plugins=[plugin(propose)])

    assert result.pod["spec"] == manifest["spec"]
    assert cause in result.warnings


def test_a_plugin_that_edits_the_json_edits_a_copy():
    def scribble(app, _plan):
        app.spec["resources"]["limits"] = {"memory": "1"}

    manifest = pod(container("app", "1"))

    result = admit(manifest, {"limit-ratio": "true"}, plugins=[plugin(scribble)])

    assert result.pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "4"}


def test_order_decides_what_later_policies_see():
    def double(app, plan):
        plan.set_request(app, "cpu", app.request("cpu") * 2, "doubled")

    manifest, labels = pod(container("app", "1")), {"limit-ratio": "true"}

    assert admit(manifest, labels, plugins=[plugin(double, order=199)]).cpu == ["2/8"]
    assert admit(manifest, labels, plugins=[plugin(double, order=201)]).cpu == ["2/4"]


class FragileSettings(Settings):
    count: int = setting("1", "How many.")

    @pydantic.field_validator("count")
    @classmethod
    def _inverted(cls, count):
        return 1 // count


def test_a_plugin_that_exits_as_it_is_set_up_turns_off_only_itself():
    quitter = plugin(fail_halfway, __init__=lambda *_: sys.exit(1))

    assert admit(tekton_pod("1", "1"), plugins=[quitter]).cpu == ["1", "0"]


def test_a_plugin_that_edits_the_task_run_edits_a_copy():
    class Scribbler(Policy):
        name, order, on_by_default = "scribbler", 1, True

        def propose(self, pod, context, plan):
            context.task_run()["spec"].clear()

    owner = task_run(computeResources={"requests": {"cpu": "2"}})

    assert admit(tekton_pod("1", "1", owner=owner), {}, owner, plugins=[Scribbler]).cpu == [
        "1",
        "1",
    ]


def test_a_validator_that_crashes_turns_off_only_its_policy():
    fragile = plugin(fail_halfway, __annotations__={"settings": FragileSettings})

    result = admit(tekton_pod("1", "1"), {"plugin.count": "0"}, plugins=[fragile])

    assert result.cpu == ["1", "0"]
    assert "plugin failed on its settings with ZeroDivisionError" in result.warnings


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"name": "My.Policy"}, "`name`"),
        ({"name": "mode"}, "`name`"),
        ({"order": None}, "`order`"),
        ({"qos": "keep"}, "`qos`"),
        ({"marker": "podfit.io/mine"}, "`marker`"),
        ({"annotations": ("skip-containers",)}, "cannot be skip-containers"),
        ({"annotations": "mine"}, "`annotations`"),
        ({"__annotations__": {"settings": dict}}, "`settings`"),
    ],
)
def test_a_malformed_policy_is_told_what_is_wrong(attributes, cause):
    with pytest.raises(InvalidPolicyError, match=cause):
        validate_policy(plugin(fail_halfway, **attributes))


def test_the_testing_helper_hides_neither_exceptions_nor_bad_settings():
    with pytest.raises(KeyError, match="in fail_halfway"):
        run_policy(plugin(fail_halfway), pod(container("app")))
    with pytest.raises(FrozenError, match="in fail_frozen"):
        run_policy(plugin(fail_frozen), pod(container("app")))
    with pytest.raises(ValueError, match=r"plugin\.size: unknown key"):
        run_policy(plugin(fail_halfway), pod(container("app")), {"size": "1"})


def test_the_testing_helper_reads_task_runs_as_the_engine_does():
    divided, plain = task_run(computeResources={"requests": {"cpu": "2"}}), task_run()

    for owner, second_step in ((divided, "1"), (plain, "0")):
        result = run_policy(StepFold, tekton_pod("1", "1", owner=owner), objects=[owner])

        assert result.requests["step-1"] == {"cpu": second_step}


def test_the_testing_helper_gives_reasons():
    result = run_policy(LimitRatio, pod(container("app", "1")), {"cpu": "2"})

    assert result.reasons == {"app": {"limits.cpu": "2 x the request"}}
    assert (result.requests, result.limits) == ({"app": {"cpu": "1"}}, {"app": {"cpu": "2"}})
    assert result.withheld == []


def test_a_plugin_is_not_trusted_for_the_name_of_its_module():
    def scribble(app, _plan):
        app.spec["image"] = "other"

    manifest = pod(container("app", "1"))

    admit(manifest, plugins=[plugin(scribble, __module__="policies.limit_ratio")])

    assert manifest == pod(container("app", "1"))
