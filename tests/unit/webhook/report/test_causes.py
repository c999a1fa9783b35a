"""Each cause is provoked in the real engine, so a reason that is reworded fails here."""

import time
from dataclasses import replace

import pytest

from policies.core.engine.review import Engine
from policies.core.model.times import DAY
from policies.right_size.stored import Harm
from tests.support.builders import container, limit_range, pod
from tests.support.commands import autoscaler
from tests.support.lifetimes import labelled, owned_by
from tests.support.offline import admit, registry
from tests.support.usage import history_of
from webhook.cluster.static import StaticSource
from webhook.report import causes

PROBE = {"livenessProbe": {"tcpSocket": {"port": 80}}}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
READS = {"name": "N", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}
HARM = Harm(cause="oom-kill", at=int(time.time()), pod="web", container="app", service=True)
VPA = {
    "apiVersion": "autoscaling.k8s.io/v1",
    "kind": "VerticalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
}


def web(cpu="2", memory="4Gi", spec=None, name="app", **fields):
    manifest = pod(container(name, cpu, memory, **fields), **spec or {})
    return owned_by(labelled(manifest, {"pod-template-hash": "5d9c"}), "ReplicaSet", "web-5d9c")


def reason(manifest=None, *objects, resource="cpu", labels=None, config=None, **measured):
    manifest = manifest or web()
    history = history_of(manifest, {"app": (200, 200)}, **measured)
    objects = [history, *objects] if measured.get("times") != 0 else objects
    labels = {"right-size": "true", **(labels or {})}
    record = admit(manifest, labels, *objects, config=config).outcome.record
    said = [each.why for each in record.changes if each.field.resource == resource]
    said += [each.why for each in record.withheld if (each.field or resource).endswith(resource)]
    assert said
    return "; ".join(said)


def without_the_right_to_list_autoscalers():
    source = StaticSource()
    source.add(history_of(web(), {"app": (200, 200)}))
    source.unknown.add("HorizontalPodAutoscaler")
    labels = {"podfit.io/mode": "enforce", "podfit.io/right-size": "true"}
    outcome = Engine(registry()).review(web(), replace(source.around("team"), labels=labels))
    return outcome.record.withheld[0].why


CASES = [
    ("margin", reason),
    ("margin", lambda: reason(resource="memory")),
    ("margin", lambda: reason(web(spec={"restartPolicy": "Never"}))),
    ("margin", lambda: reason(web(memory="210Mi"), resource="memory")),
    ("unmeasured", lambda: reason(times=0)),
    ("unmeasured", lambda: reason(times=1)),
    ("unmeasured", lambda: reason(ago=20 * DAY)),
    ("unmeasured", lambda: reason(web("4"), history_of(web(), {"app": (9, 9)}), times=0)),
    ("unmeasured", lambda: reason(web(), history_of(web(name="b"), {"b": (9, 9)}), times=0)),
    ("guaranteed", lambda: reason(web("2/2", "4Gi/4Gi"))),
    ("limit-range", lambda: reason(web(), limit_range(min={"cpu": "1"}))),
    ("hpa", lambda: reason(web(), autoscaler())),
    ("hpa", lambda: reason(web(), autoscaler(), replicas=3)),
    ("operator", lambda: reason(owned_by(web(), "StrimziPodSet", "kafka", "strimzi.io/v1"))),
    ("tied", lambda: reason(owned_by(web("10m"), "DaemonSet", "agent"))),
    ("unlisted", without_the_right_to_list_autoscalers),
    ("vpa", lambda: reason(web(), VPA)),
    ("harm", lambda: reason(harm=[HARM])),
    ("harm", lambda: reason(resource="memory", floor=3000)),
    ("start-up", lambda: reason(web(**PROBE))),
    ("start-up", lambda: reason(web(**PROBE), start=900)),
    ("heap", lambda: reason(web(args=["-Xmx2g"]), resource="memory")),
    ("volume", lambda: reason(web(spec=CLAIM), resource="memory")),
    ("read-by-program", lambda: reason(web(env=[READS]))),
    ("settings", lambda: reason(labels={"right-size.max-cut": "20"})),
    ("settings", lambda: reason(labels={"right-size.cpu-min": "1"})),
    ("left-out", lambda: reason(labels={"skip-containers": "app"})),
    ("left-out", lambda: reason(config={"rules": [{"name": "all", "match": {}, "skip": True}]})),
]


@pytest.mark.parametrize(("key", "provoke"), CASES)
def test_the_engines_reason_is_put_down_to(key, provoke):
    assert causes.cause_of(said := provoke()).key == key, said


def test_every_cause_that_goes_by_a_reason_is_provoked():
    assert {key for key, _ in CASES} == {each.key for each in causes._BY_REASON}


def test_a_reason_that_is_not_known_is_not_called_a_margin():
    assert causes.cause_of("a plugin rounds it up") is causes.OTHER
