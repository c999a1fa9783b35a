"""Usage histories in the input of `explain`."""

from tests.support.builders import container, pod
from tests.support.commands import (
    autoscaler,
    controller,
    explain,
    flat,
    mutations,
    namespace,
    report,
)
from tests.support.offline import admit
from tests.support.tekton import step, tekton
from tests.support.usage import history_of

RIGHT_SIZE = ("--set", "right-size=true")
WEB = pod(container("app", "1", "2Gi"))
OWNER = {"kind": "ReplicaSet", "name": "web-76b8f", "controller": True}
REPLICA = WEB | {"metadata": {"labels": {"pod-template-hash": "76b8f"}, "ownerReferences": [OWNER]}}
HISTORY = history_of(REPLICA, {"app": (100, 200)})


def requests_after(*objects):
    (only,) = report(namespace(), *objects, flags=RIGHT_SIZE)["workloads"]
    return only["podRequests"]["after"]


def test_a_deployment_is_sized_as_the_webhook_sizes_its_pods():
    sized = admit(REPLICA, {"right-size": "true"}, HISTORY).pod["spec"]["containers"][0]

    assert requests_after(controller(WEB), HISTORY) == sized["resources"]["requests"]
    assert sized["resources"]["requests"] != WEB["spec"]["containers"][0]["resources"]["requests"]


def test_a_measured_size_warns_that_an_autoscaler_may_be_missing():
    def is_warned(*objects):
        found = report(namespace(), controller(WEB), *objects, flags=RIGHT_SIZE)
        return any("only the autoscalers in the input" in each for each in found["warnings"])

    assert is_warned(HISTORY)
    assert not is_warned(HISTORY, autoscaler())
    assert not is_warned()


def test_a_task_is_sized_from_the_history_of_its_runs():
    labels = {"tekton.dev/taskRun": "build-x7k2p", "tekton.dev/task": "build"}
    earlier = pod(container("step-a", "1", "2Gi"), labels=labels, restartPolicy="Never")
    task = tekton("Task", steps=[step("a", "1", "2Gi")])

    result = explain(
        namespace(), task, history_of(earlier, {"step-a": (100, 60)}), flags=RIGHT_SIZE
    )

    assert "right-size: 4 runs peaked at 60Mi or less" in flat(result.stdout)


def test_a_pod_that_was_created_before_its_history_gets_that_history():
    stored = admit(REPLICA, {"right-size": "true"}).pod

    assert requests_after(stored, HISTORY) == requests_after(REPLICA, HISTORY)


def test_a_history_that_is_not_in_the_input_is_asked_for():
    elsewhere = history_of(REPLICA, {"app": (100, 200)}, namespace="other")

    found = report(namespace(), controller(WEB), elsewhere, flags=RIGHT_SIZE)

    assert not found["changed"]
    assert "kubectl get usagehistories" in found["warnings"][0]
    assert report(controller(WEB))["warnings"] == []


def test_no_misshapen_history_ends_in_a_traceback():
    for history in mutations(HISTORY):
        result = explain(namespace(), controller(WEB), history, flags=(*RIGHT_SIZE, "-ojson"))

        assert result.exit_code in (0, 2)
        assert "the policy failed" not in result.stdout
