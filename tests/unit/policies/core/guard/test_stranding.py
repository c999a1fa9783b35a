from dataclasses import replace

import pytest

from policies.core.engine.review import Engine
from tests.support.builders import container, node, pod, priority_class
from tests.support.offline import admit, registry, surroundings

BATCH = {"profile": "batch"}
CLASS = priority_class("podfit-opportunistic", -10)
SPARE = "podfit.io/spare-cpu"
IDLE = node("idle", "4", "16Gi", others={SPARE: "0", "example.com/gpu": "1"})


@pytest.mark.parametrize(
    ("request_", "expected"), [("7Mi", "7Mi"), ("8Mi", "8Mi/16Mi"), ("512m", "512m")]
)
def test_no_memory_limit_under_16mi_is_written(request_, expected):
    result = admit(pod(container("app", None, request_)), {"limit-ratio.memory": "2"})

    assert result.memory == [expected]
    assert ("under 16Mi" in result.warnings) == ("/" not in expected)


@pytest.mark.parametrize(
    ("memory", "named"), [("512m", True), ("0/512m", True), ("1431655765333m", False)]
)
def test_millibytes_are_named_as_a_slip_whatever_the_policies(memory, named):
    assert ("did you mean" in admit(pod(container("app", None, memory))).warnings) == named


@pytest.mark.parametrize(
    ("manifest", "nodes", "cause"),
    [
        (pod(container("app", "3")), [IDLE], None),
        (pod(container("app", "64")), [], None),
        (pod(container("app", "3001m")), [IDLE], "more spare capacity than an idle node"),
        (pod(container("app", "1", "13Gi")), [IDLE], "more spare capacity than an idle node"),
        (pod(container("app", "4")), [IDLE, node("large", "64")], "more spare capacity"),
        (pod(container("app", "1")), [node("regular", "4")], "no node that it can land on"),
        (pod(container("app", "1"), nodeSelector={"pool": "new"}), [IDLE], "no node that it can"),
        (pod(container("app", "1", others={"example.com/gpu": "1/1"})), [IDLE], "a device"),
        (pod(container("app", "1"), resourceClaims=[{"name": "gpu"}]), [], "a device"),
        (pod(container("app", "1"), schedulingGroup={"podGroupName": "g"}), [], "a group"),
        (pod(container("app", "1"), labels={"kueue.x-k8s.io/queue-name": "q"}), [], "Kueue"),
    ],
)
def test_a_pod_that_no_offer_can_fit_stays_regular(manifest, nodes, cause):
    sized = (result := admit(manifest, BATCH, CLASS, *nodes)).outcome.sized

    assert (SPARE in sized.charged("requests")) == (cause is None)
    assert (sized.priority.value == -10) == (cause is None)
    assert (cause or "") in result.warnings


def test_the_config_says_how_much_of_a_node_is_ever_offered():
    result = admit(pod(container("app", "3")), BATCH, CLASS, IDLE, config={"spareNodeShare": 0.5})

    assert result.cpu == ["3"]


@pytest.mark.parametrize("labels", [{}, {"opportunistic": "true"}, BATCH])
@pytest.mark.parametrize(
    "fields", [{}, {"resourceClaims": [{"name": "gpu"}]}, {"nodeName": "idle"}]
)
def test_a_pod_that_asks_for_spare_capacity_itself_gets_the_class(labels, fields):
    manifest = pod(container("app", "100m", others={SPARE: "500/500"}), **fields)

    result = admit(manifest, labels, CLASS)

    assert result.pod["spec"]["priorityClassName"] == "podfit-opportunistic"
    assert admit(result.pod, labels, CLASS).patch == []


@pytest.mark.parametrize(
    ("minor", "fields", "sized"),
    [(37, {"resources": {}}, False), (37, {}, True), (36, {"resources": {}}, True)],
)
def test_pod_level_resources_are_left_alone_on_an_untested_server(minor, fields, sized):
    around = replace(surroundings({"profile": "burst"}), kubernetes_version=(1, minor))

    outcome = Engine(registry()).review(pod(container("app", "1"), **fields), around)

    assert (outcome.edit is not None) == sized
    assert any("not on 1.37" in line for line in outcome.warnings) != sized


@pytest.mark.parametrize(
    ("app", "labels"),
    [
        (container("app", storage="512m"), {"limit-ratio.ephemeral-storage": "2"}),
        (container("app", "100m/1", "512m/512m"), {"overcommit.cpu-limit-per-gib": "2"}),
    ],
)
def test_nothing_is_derived_from_thousandths_of_a_byte(app, labels):
    result = admit(pod(app), labels)

    assert result.record["changes"] == []
    assert "did you mean 512Mi?" in result.warnings
