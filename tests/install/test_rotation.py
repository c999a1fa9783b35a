"""Self-managed certificates step by step, against the API server, on a clock that tests move."""

import asyncio
import base64
import secrets
from datetime import datetime
from types import SimpleNamespace

import pytest
import yaml

from tests.harness.chart import render
from tests.harness.tools import ROOT
from webhook.cluster.api import Api
from webhook.tls.managed import OVERLAP_SECONDS, ManagedCertificate
from webhook.tls.renewal import certificates_in
from webhook.tls.serving import CertificateError
from webhook.tls.source import PROPAGATION_SECONDS


class Scene:
    def __init__(self, kube, configuration):
        self.kube, self.now, self.namespace = kube, 0.0, kube.namespace()
        name = f"rotation-{secrets.token_hex(4)}"
        stored = kube.create(configuration | {"metadata": {"name": name}}).body
        self.name, self.configuration = name, kube.path(stored)
        self.secret = f"/api/v1/namespaces/{self.namespace}/secrets/tls"

    def replica(self):
        api = Api(self.kube.kubeconfig)
        return ManagedCertificate(api, self.namespace, "tls", "web", self.name, lambda: self.now)

    def ready_replica(self):
        replica = self.replica()
        settle(replica)
        assert replica.unready() == []
        return replica

    def trusted(self):
        client = self.kube.get(self.configuration)["webhooks"][0]["clientConfig"]
        return certificates_in(base64.b64decode(client.get("caBundle", "")))

    def authority(self):
        return certificates_in(base64.b64decode(self.kube.get(self.secret)["data"]["ca.crt"]))

    def rotate(self, replica):
        self.kube.patch(self.secret, {"data": {"ca.key": None}})
        settle(replica)


def look(replica):
    """What its watches would bring. No thread runs, so that a test decides who sees what when."""
    replica._secrets._list()
    replica._configurations._list()


def settle(replica):
    for _ in range(3):
        look(replica)
        replica.refresh()


@pytest.fixture(scope="module")
def configuration():
    rendered = render()["MutatingWebhookConfiguration", "podfit"]
    for webhook in rendered["webhooks"]:
        webhook["rules"] = []
    return rendered


@pytest.fixture
def scene(plane, configuration):
    scene = Scene(plane.kube, configuration)
    yield scene
    plane.kube.request("DELETE", scene.configuration)


@pytest.mark.parametrize("secret_exists", [True, False])
def test_a_replica_that_loses_the_race_overwrites_nothing(scene, secret_exists):
    if secret_exists:
        empty = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}}
        scene.kube.create(empty, scene.namespace)
    loser = scene.replica()
    look(loser)
    winner = scene.ready_replica()
    written = scene.kube.get(scene.secret)["data"]

    loser.refresh()
    settle(loser)

    assert scene.kube.get(scene.secret)["data"] == written
    assert loser.serving.pair == winner.serving.pair
    assert scene.trusted() == scene.authority()


def test_a_new_ca_is_trusted_before_it_is_used_and_the_old_one_for_a_day_after(scene):
    def after(seconds):
        scene.now += seconds
        settle(replica)
        return replica.serving.pair != old_pair, scene.trusted()

    replica = scene.ready_replica()
    old_pair, old = replica.serving.pair, scene.authority()
    assert after(10 * OVERLAP_SECONDS) == (False, old)

    scene.rotate(replica)

    new = scene.authority()
    assert after(PROPAGATION_SECONDS - 1) == (False, old | new)
    assert after(1) == (True, old | new)
    assert after(OVERLAP_SECONDS - 1) == (True, old | new)
    assert after(1) == (True, new)


def test_a_replica_that_has_not_switched_gets_its_ca_back_into_a_wiped_bundle(scene):
    replica = scene.ready_replica()
    old = scene.authority()
    scene.rotate(replica)
    wipe = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]

    scene.kube.request("PATCH", scene.configuration, wipe, "application/json-patch+json").checked()
    settle(replica)

    assert scene.trusted() == old | scene.authority()


def test_a_replica_that_starts_during_a_rotation_waits_and_drops_no_ca(scene):
    scene.rotate(scene.ready_replica())
    both, late = scene.trusted(), scene.replica()

    settle(late)
    assert (late.unready(), scene.trusted()) == (["certificate: not trusted yet"], both)

    scene.now += PROPAGATION_SECONDS
    settle(late)
    assert (late.unready(), scene.trusted()) == ([], both)


def test_a_replica_whose_view_of_the_secret_lags_does_not_drop_the_new_ca(scene):
    lagging, prompt = scene.ready_replica(), scene.ready_replica()
    old = scene.authority()
    scene.now += OVERLAP_SECONDS
    scene.rotate(prompt)
    scene.now += PROPAGATION_SECONDS
    settle(prompt)

    lagging._configurations._list()
    lagging.refresh()

    assert scene.trusted() == old | scene.authority()


def test_a_removed_path_is_replaced_and_stays_valid_until_every_api_server_has_heard(scene):
    def path():
        return scene.kube.get(scene.configuration)["webhooks"][0]["clientConfig"]["service"]["path"]

    def answered(seconds_later):
        scene.now += seconds_later
        settle(replica)
        return [asyncio.run(replica.answers_at(each)) for each in (old, path())]

    replica = scene.ready_replica()
    old = path()
    wipe = [{"op": "remove", "path": f"/webhooks/{n}/clientConfig/service/path"} for n in (0, 1)]

    scene.kube.request("PATCH", scene.configuration, wipe, "application/json-patch+json").checked()

    assert answered(PROPAGATION_SECONDS - 1) == [True, True]
    assert answered(1) == [False, True]


def test_the_secret_that_the_last_release_wrote_is_served_as_it_is(scene, monkeypatch):
    secret = yaml.safe_load((ROOT / "tests" / "unit" / "released" / "secret.yaml").read_text())
    name, namespace = secret["metadata"]["name"], secret["metadata"]["namespace"]
    written_at = datetime.fromisoformat(secret["metadata"]["creationTimestamp"])
    monkeypatch.setattr("webhook.tls.managed.datetime", SimpleNamespace(now=lambda _: written_at))
    scene.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    path = scene.kube.path(scene.kube.create(secret, namespace).body)
    replica = ManagedCertificate(Api(scene.kube.kubeconfig), namespace, name, namespace, scene.name)

    settle(replica)

    stored = {key: base64.b64decode(text) for key, text in secret["data"].items()}
    assert replica.serving.pair == (stored["tls.crt"], stored["tls.key"])
    assert scene.trusted() == certificates_in(stored["ca.crt"])
    assert scene.kube.get(path)["data"] == secret["data"]
    scene.kube.delete(path)


def test_a_replica_starts_while_the_webhook_configuration_is_gone(scene):
    pair = scene.ready_replica().serving.pair
    scene.kube.delete(scene.configuration)

    assert scene.ready_replica().serving.pair == pair


def test_the_secret_is_not_made_again_during_an_uninstall(scene):
    replica = scene.ready_replica()
    scene.kube.delete(scene.configuration)
    scene.kube.delete(scene.secret)

    with pytest.raises(CertificateError, match="neither the Secret tls nor"):
        settle(replica)

    assert scene.kube.request("GET", scene.secret).status == 404


def test_a_replica_that_cannot_follow_leaves_the_service_before_its_ca_can_be_dropped(scene):
    replica = scene.ready_replica()
    scene.kube.patch(scene.secret, {"immutable": True, "data": {"ca.key": None}})

    with pytest.raises(CertificateError, match="immutable") as raised:
        settle(replica)
    replica._note_failure(raised.value)

    assert replica.unready() == []
    scene.now += OVERLAP_SECONDS - 1
    assert replica.unready() == [f"certificate: {raised.value}"]
