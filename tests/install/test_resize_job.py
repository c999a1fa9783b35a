"""What the chart gives the controller for resizing running pods."""

import pytest

from policies.core.model.selectors import parse_selector, read_selector
from tests.harness.chart import render, template

ON = {"enabled": True}


def rendered(resize, **values):
    objects = render({"controller": {"learn": ON, "resize": resize}, **values})
    spec = objects["Deployment", "podfit-controller"]["spec"]["template"]["spec"]
    return objects, dict(each.partition("=")[::2] for each in spec["containers"][0]["args"])


@pytest.mark.parametrize(
    ("resize", "values", "runs", "writes"),
    [
        (ON, {}, True, True),
        (None, {}, False, False),
        (ON | {"dryRun": True}, {}, True, False),
        (ON, {"webhook": {"enabled": False}}, True, False),
    ],
)
def test_the_rights_come_only_with_a_job_that_writes(resize, values, runs, writes):
    objects, flags = rendered(resize, **values)
    rules = objects["ClusterRole", "podfit-controller"]["rules"]

    assert ("--resize" in flags, "--resize-dry-run" in flags) == (runs, runs and not writes)
    assert any("pods/resize" in each["resources"] for each in rules) == writes
    assert (("ValidatingAdmissionPolicy", "podfit-resize") in objects) == writes


def test_the_job_leaves_out_the_namespaces_that_the_webhook_does():
    expressions = [
        {"key": "team", "operator": "In", "values": ["a", "b"]},
        {"key": "stage", "operator": "NotIn", "values": ["old"]},
        {"key": "example.com/owner", "operator": "Exists"},
        {"key": "legacy", "operator": "DoesNotExist"},
    ]
    _, flags = rendered(ON, webhook={"namespaceExpressions": expressions})

    expected = read_selector({"matchExpressions": expressions})
    assert str(parse_selector(flags["--namespace-selector"])) == str(expected)


def test_resizing_needs_learning():
    refused = template(values={"controller": {"resize": ON}})

    assert "needs controller.learn.enabled" in refused.stderr
