"""How long the controller takes to decide for a cluster of the largest supported size."""

import random
import time
import tracemalloc
from datetime import UTC, datetime

import orjson

from hack.bench.report import one_column
from policies.core.model.selectors import Selector
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, node, pod
from tests.support.snapshots import DEFAULT_RULES
from webhook.controller.spare.decision import decide
from webhook.controller.spare.reclaim import shortfall, victims
from webhook.controller.spare.snapshot import ClusterState, read_node, read_placed_pod
from webhook.measuring.metrics_api import read_node_sample

NODES, PODS, PASSES = 5_000, 50_000, 5
START = 1_800_000_000


def _time(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def _stored(manifest, name, **metadata):
    manifest["metadata"] |= {"name": name, "uid": f"{name:->36}", **metadata}
    return orjson.dumps(manifest)


def _pod(index, chance):
    """Three pods in ten are opportunistic, and one in twenty is too new to have been measured."""
    if chance.random() < 0.3:
        spare = {"podfit.io/spare-cpu": "500/500", "podfit.io/spare-memory": "1024/1024"}
        app = container("app", "0/1", "0/2Gi", others=spare)
    else:
        app = container("app", "1/2", "4Gi/4Gi")
    manifest = pod(app, container("proxy", "0", "0"), nodeName=f"node-{index % NODES}")
    manifest["status"] = {"phase": "Pending" if chance.random() < 0.05 else "Running"}
    created = _time(-chance.randrange(60, 86400))
    return _stored(manifest, f"pod-{index}", namespace="team", creationTimestamp=created)


def _node_metrics(seconds, chance):
    """Use is uniform from idle to full, so about a tenth of the nodes need memory back."""
    return [
        {
            "metadata": {"name": f"node-{index}"},
            "timestamp": _time(seconds),
            "window": "20.04s",
            "usage": {
                "cpu": f"{chance.randrange(16 * 10**9)}n",
                "memory": f"{chance.randrange(1, 64 * 2**20)}Ki",
            },
        }
        for index in range(NODES)
    ]


def _summaries(nodes, pods):
    return (
        [read_node(orjson.loads(each), Selector()) for each in nodes],
        [read_placed_pod(StoredPod(orjson.loads(each))) for each in pods],
    )


def run(_directory, _effort):
    chance = random.Random(0)
    stored_nodes = [_stored(node("", "16", "64Gi"), f"node-{index}") for index in range(NODES)]
    stored_pods = [_pod(index, chance) for index in range(PODS)]
    tracemalloc.start()
    nodes, pods = _summaries(stored_nodes, stored_pods)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    histories, seconds = {}, []
    for now in range(0, PASSES * 15, 15):
        items = _node_metrics(now, chance)
        started = time.perf_counter()
        samples = {item["metadata"]["name"]: read_node_sample(item) for item in items}
        decision = decide(ClusterState(START + now, nodes, pods, samples), DEFAULT_RULES, histories)
        evictions = sum(
            len(victims(shortfall(each, {}), each.candidates, {})) for each in decision.reclaims
        )
        seconds.append(time.perf_counter() - started)
        histories = decision.histories

    assert decision.offers
    assert evictions
    figures = {
        f"Seconds for one decision, slowest of {PASSES}": (max(seconds), 2),
        "MiB for the summaries of nodes and pods": held_bytes / 2**20,
    }
    return one_column("Spare capacity", figures)
