"""What an audit says when nothing would change, in a cluster that is only lists of objects."""

import time
from unittest.mock import Mock

import pytest

from policies.core.engine.review import Engine
from policies.core.model.times import DAY
from policies.right_size.stored import Harm
from tests.support.builders import container, pod
from tests.support.commands import autoscaler, flat, namespace
from tests.support.lifetimes import labelled, on_node, owned_by, status_of
from tests.support.offline import registry
from tests.support.usage import history_of
from webhook.accounting.arguments import Grouping
from webhook.cli.audit.table import print_audit
from webhook.cluster import snapshot
from webhook.preview import usage
from webhook.preview.audit import audit_of
from webhook.preview.installed import Installed
from webhook.preview.survey import Survey
from webhook.preview.trial import Trial

STORED = {"namespace": "team", "creationTimestamp": "2026-01-01T00:00:00Z"}


def service(name, cpu="2", memory="4Gi"):
    manifest = on_node(pod(container("app", cpu, memory)))
    metadata = STORED | {"name": name, "uid": name}
    return manifest | {"metadata": metadata, "status": status_of(manifest, 1, ready=1)}


def replica_of(name, cpu, memory):
    owned = owned_by(service(name, cpu, memory), "ReplicaSet", f"{name}-bcdfg")
    return labelled(owned, {"app": name, "pod-template-hash": "bcdfg"})


@pytest.fixture
def audited(monkeypatch, capsys):
    def audit(pods, *objects, labels=None):
        for each in objects:
            each["metadata"] |= STORED
        reader = Mock(version=(1, 34), forbidden={}, unknown={}, warnings=list)
        labels = {"mode": "audit", "right-size": "true"} | (labels or {})
        reader.surroundings.return_value = [namespace(**labels), *objects]
        monkeypatch.setattr(snapshot, "ClusterReader", lambda _: reader)
        monkeypatch.setattr(snapshot, "read_all", lambda *_: pods)
        monkeypatch.setattr(usage, "find_prometheus", lambda *_: None)
        engine = Engine(registry())
        cluster, trial = snapshot.Snapshot(None, None), Trial(engine, None, ())
        survey = Survey(cluster, None, Installed(engine), trial, None, Mock())
        print_audit(audit_of(survey, Grouping("namespace")), "any namespace", None)
        return flat(capsys.readouterr().out)

    return audit


@pytest.mark.parametrize(
    ("days_ago", "right_size", "named"),
    [(0, "true", True), (8, "true", False), (0, "false", False)],
)
def test_a_roll_back_is_named_while_it_withholds_a_cut(audited, days_ago, right_size, named):
    at = int(time.time()) - days_ago * DAY
    harm = Harm(cause="restarts", at=at, pod="web", container="app", service=True)
    history = history_of(service("web"), {"app": (200, 200)}, harm=[harm])

    text = audited([service("web")], history, labels={"right-size": right_size})

    assert ("its workload is rolled back" in text) == named
    assert ("says what happened team: web" in text) == named


@pytest.mark.parametrize(("names", "hinted"), [(["web"], False), (["web", "new"], True)])
def test_prometheus_is_suggested_for_workloads_that_have_no_history(audited, names, hinted):
    text = audited(list(map(service, names)), history_of(service("web"), {"app": (200, 200)}))

    assert "controller.resize.enabled resizes 1 running pod with no restart" in text
    assert ("add --prometheus URL" in text) == hinted


def test_a_net_raise_is_claimed_beside_a_cut_that_an_autoscaler_would_use_up(audited):
    web, api = replica_of("web", "2", "256Mi"), replica_of("api", "100m", "256Mi")
    histories = history_of(web, {"app": (200, 200)}), history_of(api, {"app": (900, 2000)})

    text = audited([web, api], *histories, autoscaler(), labels={"keep-autoscaled": "false"})

    assert "Claimed: 0.85 cores more and 1.95 GiB more, as autoscalers" in text
