"""Promise 5, judged by the real scheduler: a pod that binds without podfit binds with it."""

import json
import random
from collections import Counter

from policies import format_quantity, parse_quantity
from policies.core.model.parsing import read_pod
from tests.harness.processes import eventually
from tests.harness.proving_ground import bypassing
from tests.harness.scheduling import is_bound
from tests.support import generators
from tests.support.builders import container, node, pod, record_of, sizes
from tests.support.lifetimes import owned_by
from tests.support.usage import history_of

# Each pool of nodes holds one pod at a time, so this many pods are judged together.
POOLS = 25
# By policy, the settings with which it raises a request.
RAISING = {
    "defaults": {"defaults": "true"},
    "limit-ratio": {"limit-ratio.memory-max-ratio": "1"},
    "overcommit": {"overcommit.cpu": "25"},
    "right-size": {"right-size": "true"},
    "startup-boost": {"startup-boost.requests": "true"},
}


def compare_binding(ground, cases, random_seed):
    """Counts the cases by outcome, and fails on the first pod that podfit strands."""
    kube, rng, counts = ground.kube, random.Random(random_seed), Counter()
    namespace = kube.namespace({"mode": "enforce", "pod-overrides": "true"})
    pools = [generators.node_pool(rng, f"pool-{index}") for index in range(POOLS)]
    for pool in pools:
        for manifest in pool:
            kube.add_node(manifest)
    _wait_until_nodes_are_known(kube, namespace, pools[-1][-1])
    rounds = -(-cases // POOLS)
    for index in range(rounds + rounds // 6):
        written = [generators.pod_on(rng, pool) for pool in pools]
        if index == rounds:
            _fill_half(kube, pools)
        if index >= rounds:
            written = list(map(_tied, written, pools))
        without = _schedule(kube, namespace, map(bypassing, written))
        sized = _schedule(kube, namespace, written)
        counts["scheduled cases"] += POOLS
        for pool, (before, bound), (after, still_bound) in zip(pools, without, sized, strict=True):
            # Without the Windows floor the pod would be placed, but could not run.
            if bound and not (index >= rounds and _has_windows_floor(after)):
                assert still_bound, f"podfit stranded {json.dumps({'pod': after, 'nodes': pool})}"
                counts.update(["bound without podfit", *_findings(before, after)])
    return counts


def compare_tied_binding(ground):
    """A DaemonSet's pod fills the free half of its node, and each policy wants to raise it.

    Returns, by policy, whether that pod binds, and whether it does as another workload's pod.
    """
    kube, results = ground.kube, {}
    namespace = kube.namespace({"mode": "enforce", "pod-overrides": "true"})
    taint = {"key": "pool", "value": "half-full", "effect": "NoSchedule"}
    half_full = node("half-full", "8", "8Gi", {"pool": "half-full"}, [taint])
    kube.add_node(half_full)
    _wait_until_nodes_are_known(kube, namespace, half_full)
    kube.create(pod(container("app", "4", "4Gi"), nodeName="half-full"), kube.namespace())
    place = {"nodeSelector": {"pool": "half-full"}, "tolerations": [taint]}
    containers = container("app", "4/20", "4Gi/6Gi"), container("helper")
    for policy, settings in RAISING.items():
        manifest = pod(*containers, annotations=settings, **place)
        pods = [owned_by(manifest, kind, policy) for kind in ("DaemonSet", "StatefulSet")]
        if policy == "right-size":
            for each in pods:
                kube.create(history_of(each, {"app": (5000, 100)}, namespace=namespace), namespace)
            _wait_until_sized(kube, namespace, pods[-1])
        results[policy] = tuple(_schedule(kube, namespace, [each])[0][1] for each in pods)
    return results


def _wait_until_sized(kube, namespace, manifest):
    eventually(lambda: sizes(kube.create(manifest, namespace, dry_run=True).body)[0] != "4/20")


def _fill_half(kube, pools):
    """With pods that nothing preempts."""
    namespace = kube.namespace()
    for first, *_ in pools:
        room = first["status"]["allocatable"]
        half = (format_quantity(parse_quantity(room[r]) // 2, r) for r in ("cpu", "memory"))
        place = {"nodeName": first["metadata"]["name"], "priorityClassName": "system-node-critical"}
        kube.create(pod(container("app", *half), **place), namespace)


def _tied(manifest, pool):
    """As the DaemonSet controller makes a pod for the pool's first node."""
    spec = manifest["spec"] | {"affinity": _affinity_to(pool[0])}
    return owned_by(manifest | {"spec": spec}, "DaemonSet", "agent")


def _affinity_to(target):
    name = target["metadata"]["name"]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"nodeAffinity": required}


def _has_windows_floor(stored):
    return "keeps the pod Guaranteed" in json.dumps(record_of(stored))


def _wait_until_nodes_are_known(kube, namespace, last):
    """The scheduler and podfit each hear of nodes in order, so the last stands for all."""
    capped = {"limit-ratio.cpu-node-share": "0.5"}
    placed = {"affinity": _affinity_to(last), "tolerations": last["spec"]["taints"]}
    probe = pod(container("app", "1m/1000"), annotations=capped, **placed)
    eventually(lambda: sizes(kube.create(probe, namespace, dry_run=True).body) != ["1m/1000"])
    eventually(lambda: _schedule(kube, namespace, [probe])[0][1])


def _schedule(kube, namespace, manifests):
    """For each pod, what was stored and whether it was bound. The nodes are left empty."""
    replies = [kube.try_create(manifest, namespace) for manifest in manifests]
    results = [(reply.body, reply.ok and is_bound(kube, reply.body)) for reply in replies]
    kube.delete(f"/api/v1/namespaces/{namespace}/pods")
    return results


def _findings(before, after):
    was, now = (read_pod(each).charged("requests") for each in (before, after))
    record = json.dumps(record_of(after))
    raised = any(now.get(resource, 0) > was.get(resource, 0) for resource in ("cpu", "memory"))
    found = {
        "bound, with a raised request": raised,
        "bound, held back by its nodes": "of a node that it can land on" in record,
        "bound, held back as it is tied": "tied to one node" in record,
        "bound in spare capacity": now.get("podfit.io/spare-cpu"),
    }
    return [name for name, present in found.items() if present]
