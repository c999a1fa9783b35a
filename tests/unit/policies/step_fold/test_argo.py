import contextlib
import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.core.systems.argo import all_earlier, parse_graph
from policies.core.systems.system import StepsError
from policies.step_fold.overlap import heaviest_overlap
from tests.support.builders import container, pod
from tests.support.offline import admit

ARGO = {"step-fold.argo": "true"}
LARGEST = ARGO | {"step-fold.strategy": "largest"}
DIAMOND = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}


def template(graph):
    nodes = [{"name": name, "dependencies": on} for name, on in graph.items()]
    return json.dumps({"name": "main", "containerSet": {"containers": nodes}})


def argo_pod(variable, wait=None):
    steps = (container(name, cpu) for name, cpu in zip("abcd", "1211", strict=True))
    init = container("init", env=[{"name": "ARGO_TEMPLATE", **variable}])
    labels = {"workflows.argoproj.io/workflow": "build"}
    return pod(container("wait", wait), *steps, init=[init], labels=labels)


@pytest.mark.parametrize(
    ("labels", "graph", "wait", "expected"),
    [
        (LARGEST, DIAMOND, None, ["0", "2", "1", "0"]),
        (ARGO, DIAMOND, None, ["600m", "1200m", "600m", "600m"]),
        (LARGEST, {"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}, None, ["0", "2", "0", "0"]),
        (LARGEST, {"a": [], "b": [], "c": [], "d": ["a"]}, None, ["1", "2", "1", "0"]),
        (ARGO, {name: [] for name in "abcd"}, None, ["1", "2", "1", "1"]),
        ({}, DIAMOND, None, ["1", "2", "1", "1"]),
    ],
)
def test_a_container_set_needs_its_heaviest_overlap(labels, graph, wait, expected):
    result = admit(argo_pod({"value": template(graph)}, wait), labels)

    assert (result.cpu[2:], result.warnings) == (expected, "")


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ({"value": template({"a": ["b"], "b": ["a"]})}, "form a cycle"),
        ({"value": template({"a": ["a"]})}, "form a cycle"),
        ({"value": template({"a": ["secret"]})}, "one that does not exist"),
        ({"value": template({"secret": []})}, "are not the pod's"),
        ({"value": '{"containerSet": {"containers": ["secret"]}}'}, "shape of a template"),
        ({"value": "secret"}, "not JSON"),
        ({"value": "offloaded"}, "moved it to a ConfigMap"),
        ({"valueFrom": {"configMapKeyRef": {"name": "secret"}}}, "moved it to a ConfigMap"),
    ],
)
def test_an_unusable_graph_is_left_alone_with_a_reason_that_quotes_no_env(variable, cause):
    result = admit(argo_pod(variable), ARGO)

    assert result.cpu[2:] == ["1", "2", "1", "1"]
    assert cause in result.warnings
    assert "secret" not in result.warnings


def test_another_kind_of_template_is_no_concern():
    assert admit(argo_pod({"value": '{"container": {}}'}), ARGO).patch == []


def can_overlap(earlier, steps):
    return not any(earlier[a] >> b & 1 for a, b in itertools.permutations(steps, 2))


@given(st.randoms(), st.integers(1, 9))
def test_the_overlap_is_the_heaviest_of_all_sets(rng, count):
    order = rng.sample(range(count), count)
    graph = {step: [d for d in order[:i] if rng.random() < 0.3] for i, step in enumerate(order)}
    earlier, weights = all_earlier(graph), [rng.randrange(6) for _ in order]
    every_set = (each for size in range(count + 1) for each in itertools.combinations(order, size))

    found = heaviest_overlap(earlier, weights)

    assert can_overlap(earlier, found)
    assert sum(weights[step] for step in found) == max(
        sum(weights[step] for step in each) for each in every_set if can_overlap(earlier, each)
    )


def test_the_peak_of_four_hundred_steps_in_layers_is_the_heaviest_layer():
    rng = random.Random(0)
    layers = [range(start, start + 20) for start in range(0, 400, 20)]
    graph = {step: layers[i - 1] if i else [] for i, layer in enumerate(layers) for step in layer}
    weights = [rng.randrange(1, 10**9) for _ in graph]

    heaviest = max(layers, key=lambda layer: sum(weights[step] for step in layer))
    assert heaviest_overlap(all_earlier(graph), weights) == list(heaviest)


WORDS = st.sampled_from(["containerSet", "containers", "name", "dependencies", "a", "b"])
JSON = st.recursive(
    WORDS | st.none() | st.integers(0, 1),
    lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner),
    max_leaves=6,
)
NODES = st.lists(st.fixed_dictionaries({"name": WORDS | JSON, "dependencies": JSON}) | JSON)


@given(JSON | NODES.map(lambda nodes: {"containerSet": {"containers": nodes}}))
def test_any_json_is_a_graph_of_the_pods_containers_or_a_graph_error(document):
    with contextlib.suppress(StepsError):
        graph = parse_graph(json.dumps(document), {"a": "a", "b": "b"})
        assert set(graph.containers) <= {"a", "b"}
