"""When a review is answered from memory, and when from the API server."""

import asyncio
import time

import pytest

from policies.core.model.autoscalers import AUTOSCALERS
from policies.core.model.lookups import Key
from tests.support.builders import node
from tests.support.commands import autoscaler
from webhook.cluster import cache as module
from webhook.cluster.api import ApiError, server_version
from webhook.cluster.cache import ClusterCache
from webhook.cluster.optional import OPTIONAL_KINDS
from webhook.cluster.source import UnavailableError

HPAS = "horizontalpodautoscalers"


def namespace(mode, name="shop"):
    return {"metadata": {"name": name, "resourceVersion": "2", "labels": {"podfit.io/mode": mode}}}


def hpa(name, target, change="MODIFIED"):
    metadata = {"name": name, "namespace": "shop", "resourceVersion": "2"}
    return {"type": change, "object": autoscaler(target) | {"metadata": metadata}}


class Cluster:
    """A cache whose watches run only when told to. Live reads give the mode `live`."""

    def __init__(self, api):
        self.api, self.reachable, self.default_mode = api, True, "off"
        api.get = self._get
        self.cache = ClusterCache(api, lambda: self.default_mode)
        watches = (*self.cache._required, *self.cache._optional)
        self.watches = {each.resource: each for each in watches}

    def _get(self, path, timeout=None):
        if path == "/version":
            return {"major": "1", "minor": "34+"}
        if not self.reachable:
            raise ApiError("no answer")
        return namespace("live") | {"items": None}

    def follow(self, resource, *stream, items=()):
        self.api.items, self.api.stream = items, stream
        self.watches[resource].follow()

    def renew(self):
        for watch in self.cache._required:
            self.follow(watch.resource, items=[namespace("audit")] * ("namesp" in watch.resource))

    def around(self, name="shop"):
        return asyncio.run(self.cache.surroundings(name, time.monotonic() + 30))

    def scalers_of(self, deployment, where="shop"):
        key = Key(AUTOSCALERS, f"Deployment/{deployment}")
        return [each.name or "unknown" for each in self.around().providers[AUTOSCALERS](where, key)]

    def mode(self, name="shop"):
        return self.around(name).labels["podfit.io/mode"]


@pytest.fixture
def cluster(api, monkeypatch):
    monkeypatch.setattr(module, "OPTIONAL_KINDS", OPTIONAL_KINDS[:1])
    cluster = Cluster(api)
    cluster.renew()
    return cluster


def test_a_listed_namespace_is_answered_from_memory_and_an_unknown_one_is_read(cluster):
    assert (cluster.mode(), cluster.mode("new")) == ("audit", "live")
    assert cluster.around().kubernetes_version == (1, 34)


def test_a_namespace_is_read_for_two_seconds_after_its_labels_change(cluster, clock):
    cluster.follow("namespaces", {"type": "MODIFIED", "object": namespace("enforce")})
    assert cluster.mode() == "live"
    cluster.reachable = False
    assert cluster.mode() == "enforce"

    cluster.reachable = True
    clock.now += 2.1
    cluster.renew()
    assert cluster.mode() == "enforce"


def test_without_watches_a_namespace_is_read_or_else_unavailable(cluster, clock):
    clock.now += 1.1
    assert cluster.mode() == "live"

    cluster.reachable = False
    with pytest.raises(UnavailableError, match="no answer"):
        cluster.mode()


@pytest.mark.parametrize("status", [403, 404, 500])
def test_an_optional_kind_delays_readiness_only_until_its_first_answer(cluster, status):
    assert cluster.cache.unready() == [f"{HPAS}: not listed yet"]

    cluster.follow(HPAS, items=ApiError("not here", status))

    assert cluster.cache.unready() == []
    assert cluster.scalers_of("web") == ([] if status == 404 else ["unknown"])


def test_before_their_first_list_autoscalers_are_not_known(cluster):
    assert cluster.scalers_of("web") == ["unknown"]


@pytest.mark.parametrize("status", [403, 429, 500, None])
def test_the_last_list_of_autoscalers_serves_for_three_minutes(cluster, clock, status):
    def after(seconds):
        clock.now += seconds
        cluster.follow(HPAS, items=cluster.api.refusal or [])
        return cluster.scalers_of("web"), cluster.scalers_of("db")

    cluster.follow(HPAS, hpa("one", "web"))
    cluster.api.refusal = ApiError("not now", status)
    assert after(1) == after(178) == (["one"], [])
    assert after(2) == (["unknown"], ["unknown"])

    cluster.api.refusal = None
    assert after(1)[1] == []


def test_a_look_up_follows_the_objects_of_an_optional_kind(cluster):
    found = cluster.scalers_of

    cluster.follow(HPAS, hpa("one", "web"), hpa("two", "web"))
    assert (found("web"), found("web", "other")) == (["one", "two"], [])

    cluster.follow(HPAS, hpa("one", "db"))
    assert (found("web"), found("db")) == (["two"], ["one"])

    cluster.follow(HPAS, hpa("one", "db", "DELETED"), hpa("two", "web", "DELETED"))
    assert found("web") == found("db") == []


@pytest.mark.parametrize(
    ("answer", "version"),
    [({}, (1, 34)), ({"emulationMajor": "1", "emulationMinor": "33"}, (1, 33))],
)
def test_the_version_is_the_emulated_one(api, answer, version):
    api.get = lambda _path: {"major": "1", "minor": "34+"} | answer

    assert server_version(api) == version


def test_a_changing_offer_of_spare_capacity_does_not_disturb_the_nodes(cluster):
    def offering(amount, kubelet="v1.34.0"):
        manifest = node("one", "4", others={"podfit.io/spare-cpu": amount})
        manifest["metadata"]["resourceVersion"] = amount
        manifest["status"]["nodeInfo"] = {"kubeletVersion": kubelet}
        return {"type": "MODIFIED", "object": manifest}

    nodes = cluster.watches["nodes"]
    cluster.follow("nodes", offering("3000"))
    nodes.changed.clear()

    cluster.follow("nodes", offering("1200"), offering("0"))
    assert not nodes.changed.is_set()
    assert nodes.get("one").offers_spare

    cluster.follow("nodes", offering("0", "v1.32.0"))
    assert nodes.changed.is_set()


def test_all_labels_of_a_namespace_are_kept(cluster):
    labelled = namespace("audit")
    labelled["metadata"]["labels"]["team"] = "payments"
    cluster.follow("namespaces", {"type": "MODIFIED", "object": labelled})
    cluster.reachable = False

    assert cluster.around().labels["team"] == "payments"


@pytest.mark.parametrize(
    ("default_mode", "labels", "from_memory"),
    [("off", {}, False), ("audit", {}, True), ("audit", {"podfit.io/mode": "off"}, False)],
)
def test_a_namespace_that_seems_off_is_read(cluster, clock, default_mode, labels, from_memory):
    changed = namespace("")
    changed["metadata"]["labels"] = labels
    cluster.follow("namespaces", {"type": "MODIFIED", "object": changed})
    clock.now += 2.1
    cluster.renew()

    cluster.default_mode = default_mode

    assert (cluster.around().labels == labels) == from_memory
