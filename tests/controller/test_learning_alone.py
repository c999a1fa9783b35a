"""The controller with learning as its only job: its right to write Events, and its end."""

import itertools
import time

import pytest

from policies.core.stored.owner import Owner
from tests.controller.cluster import events, running_controller
from tests.controller.histories import QUICKLY, Team, ago, learning_release
from tests.harness.processes import eventually
from tests.harness.prometheus_stand_in import StandIn
from tests.support.builders import container, pod
from tests.support.commands import controller as workload
from tests.support.usage import running
from webhook.cluster.api import Api
from webhook.controller.events import Events
from webhook.controller.lease import Lease

WEB = pod(container("app", "1", "1Gi"))


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    with learning_release(plane, tmp_path_factory.mktemp("learning-alone")) as release:
        yield release


def test_its_account_may_warn_a_deployment_once(kube, release):
    namespace = kube.namespace({})
    deployment = kube.create(workload(WEB), namespace).body
    path = f"/apis/apps/v1/namespaces/{namespace}/replicasets"
    metadata = eventually(lambda: kube.get(path)["items"])[0]["metadata"]
    owner = Owner("apps/v1", "ReplicaSet", metadata["name"], metadata["uid"])
    token = kube.kubectl("-n", "podfit", "create", "token", "podfit-controller").stdout.strip()
    api = Api(str(release.plane.write_kubeconfig("learner", token)))
    lease = Lease(api, "podfit", "podfit-controller", 6)
    eventually(lambda: lease.contend() or lease.held)

    results = []
    for writer in (Events(api, lease), Events(api, lease)):
        is_new = writer.on_workload(namespace, owner, "Warning", "Harm", "text", once="run-1")
        writer.write_due()
        results.append(is_new.result(0))
    lease.release()

    assert (results, events(kube, deployment)) == ([True, False], {"Harm": ["text"]})


def test_sigterm_ends_it_in_the_middle_of_a_query_and_frees_the_lease(kube, release):
    team = Team(kube)
    team.report(team.create(WEB), running(ago(600)))

    def dripping(_form):
        return 200, {}, (time.sleep(0.1) or b" " for _ in itertools.count())

    with (
        StandIn(dripping) as server,
        running_controller(release, *QUICKLY, f"--prometheus={server.url}") as controller,
    ):
        eventually(lambda: server.forms)

    assert '"stopped"' in controller.process.output()
    lease = kube.get("/apis/coordination.k8s.io/v1/namespaces/podfit/leases/podfit-controller")
    assert not lease["spec"].get("holderIdentity")
