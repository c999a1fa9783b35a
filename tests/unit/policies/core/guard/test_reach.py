from dataclasses import replace

import pytest

from policies.core.engine.review import Engine
from tests.support.builders import container, pod
from tests.support.commands import autoscaler, controller
from tests.support.lifetimes import labelled, owned_by
from tests.support.offline import admit, registry, surroundings
from tests.support.usage import history_of
from webhook.cluster.static import StaticSource

POD = pod(container("app", "2"))
RIGHT_SIZE = {"right-size": "true"}
PROMETHEUS = {"kind": "Prometheus", "name": "k8s"}
VERTICAL = {
    "kind": "VerticalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {"targetRef": PROMETHEUS},
}


def stateful(name, **labels):
    return controller(labelled(POD, labels), "StatefulSet", name)


def replica_of(workload):
    labels = workload["spec"]["template"]["metadata"]["labels"]
    return owned_by(labelled(POD, labels), "StatefulSet", workload["metadata"]["name"])


def scaling(name):
    return autoscaler(name, minReplicas=3, scaleTargetRef={"kind": "StatefulSet", "name": name})


def sized(workload, *objects):
    manifest = replica_of(workload)
    history = history_of(manifest, {"app": (200, 50)}, replicas=3)
    return admit(manifest, RIGHT_SIZE, history, *objects)


@pytest.mark.parametrize("above", [VERTICAL, autoscaler(scaleTargetRef=PROMETHEUS)])
@pytest.mark.parametrize(
    ("workload", "owner", "is_reached"),
    [
        (stateful("anything"), ("Prometheus", "k8s"), True),
        (stateful("prometheus-k8s-2"), ("Prometheus", "k8s-2"), False),
        (stateful("k8s-dashboard"), (), False),
        # Its owner may have an owner.
        (stateful("prometheus-k8s"), ("Shard", "first"), True),
        (stateful("db"), ("Database", "db"), False),
        # The pod has come before podfit has heard of its StatefulSet.
        (stateful("prometheus-k8s"), None, True),
        (stateful("a1b2", prometheus="k8s"), None, True),
        (stateful("db"), None, False),
    ],
)
def test_an_autoscaler_on_an_operators_resource_is_seen(above, workload, owner, is_reached):
    known = [] if owner is None else [owned_by(workload, *owner) if owner else workload]

    result = sized(workload, above, *known)

    assert result.cpu == ["2" if is_reached else "220m"]
    assert ("it aims at Prometheus/k8s" in result.warnings) == is_reached


@pytest.mark.parametrize(
    "selector",
    [
        {"matchLabels": {"tier": "front"}},
        {"matchExpressions": [{"key": "tier", "operator": "Exists"}]},
    ],
)
def test_workloads_that_one_hpa_counts_together_stay_and_others_do_not(selector):
    web, canary, db = stateful("web", tier="front"), stateful("new", tier="front"), stateful("db")
    web["spec"]["selector"] = selector
    objects = web, canary, db, scaling("web")

    assert [sized(each, *objects).cpu for each in (web, canary, db)] == [["2"], ["2"], ["220m"]]
    assert "matches the pods of StatefulSet/new too" in sized(web, *objects).withheld
    assert sized(web, web, db, scaling("web")).cpu == ["315m"]


@pytest.mark.parametrize(("name", "millicores"), [("web", 2000), ("db", 220)])
def test_where_workloads_cannot_be_listed_only_those_under_an_hpa_stay(name, millicores):
    manifest, source = replica_of(stateful(name)), StaticSource()
    source.add(scaling("web"))
    source.add(history_of(manifest, {"app": (200, 50)}, replicas=3))
    source.unknown.add("Deployment")
    around = replace(surroundings(RIGHT_SIZE), providers=source.around("team").providers)

    outcome = Engine(registry()).review(manifest, around)

    assert outcome.sized.containers[0].request("cpu") == millicores
