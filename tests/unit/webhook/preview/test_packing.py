"""Which nodes a set of pods needs. tests/e2e/test_report.py asks the real scheduler."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.core.model.nodes import regular_requests
from policies.core.model.parsing import read_pod
from tests.support.builders import container, node, pod
from tests.support.lifetimes import owned_by
from webhook.preview.packing import Fleet, read_machine

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
TAINT = {"key": "pool", "value": "gpu", "effect": "NoSchedule"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def nodes(count=6, first=0, labels=None, **fields):
    """Of 10 cores and 10 GiB, in the zones 0, 1 and 2 in turn."""
    return [
        node(f"n{n}", "10", "10Gi", {HOST: f"n{n}", ZONE: str(n % 3), **(labels or {})}, **fields)
        for n in range(first, first + count)
    ]


def replica(cpu="1", memory="1Mi", kind="ReplicaSet", others=None, ports=(), **spec):
    app = container("app", cpu, memory, others=others, ports=list(ports))
    return owned_by(pod(app, labels={"app": "web"}, **spec), kind, "web")


def one_on_each(manifest, count=6):
    return [(f"n{n}", manifest) for n in range(count)]


def pack(machines, placed):
    fleet, pods = Fleet(map(read_machine, machines)), [read_pod(each) for _, each in placed]
    seats = [fleet.seat(each, name) for each, (name, _) in zip(pods, placed, strict=True)]
    return fleet.pack(seats, list(map(regular_requests, pods)))


def rule(kind, key, app="web"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def spread(key, when="DoNotSchedule"):
    return {"topologySpreadConstraints": [{"topologyKey": key, "whenUnsatisfiable": when}]}


@pytest.mark.parametrize(
    ("manifest", "needed"),
    [
        (replica("1500m"), 1),
        # These would fit on one node, but a tenth of it stays free.
        (replica("1600m"), 2),
        (replica("1m", "4Gi"), 3),
        (replica("5"), 6),
        (replica("9900m"), 6),
        (replica(ports=[{"containerPort": 80, "hostPort": 80}]), 6),
        (replica(ports=[{"containerPort": 80}]), 1),
        (replica(**rule("podAntiAffinity", HOST)), 6),
        (replica(**rule("podAffinity", HOST, "cache")), 6),
        (replica(**rule("podAffinity", ZONE, "cache")), 3),
        (replica(**spread(ZONE)), 3),
        (replica(**spread(ZONE, "ScheduleAnyway")), 1),
        (replica(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]), 3),
        (replica(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}), 6),
        (pod(container("app", "1")), 6),
        (replica(kind="DaemonSet"), 0),
    ],
)
def test_six_pods_on_six_nodes_need(manifest, needed):
    packing = pack(nodes(), one_on_each(manifest))

    assert (len(packing.kept), packing.homeless) == (needed, ())


def test_replicas_that_avoid_each_other_still_move():
    apart = replica(**rule("podAntiAffinity", HOST))

    assert pack(nodes(), [("n4", apart), ("n5", apart)]).kept == {"n0", "n1"}


def test_a_daemon_set_takes_room_on_every_node_that_is_kept():
    placed = one_on_each(replica("1500m")) + one_on_each(replica("6", kind="DaemonSet"))

    assert len(pack(nodes(), placed).kept) == 3


def test_a_node_takes_only_so_many_pods():
    assert len(pack(nodes(others={"pods": "2"}), one_on_each(replica("1m"))).kept) == 3


def test_selectors_and_taints_decide_which_nodes_are_kept():
    machines = nodes(2, taints=[TAINT]) + nodes(2, 2, {"disk": "ssd"}) + nodes(2, 4)
    picky = replica(nodeSelector={"disk": "ssd"})

    assert pack(machines, [("n3", picky), ("n5", replica())]).kept == {"n2"}
    assert pack(machines, [("n1", replica(tolerations=[TAINT]))]).kept == {"n0"}


def test_a_node_with_a_device_is_kept_only_for_a_pod_that_asks_for_one():
    machines = nodes(2, others={"nvidia.com/gpu": "1"}) + nodes(2, 2)
    trainer = replica(others={"nvidia.com/gpu": "1/1"})

    assert pack(machines, one_on_each(replica(), 4)).kept == {"n2"}
    assert pack(machines, one_on_each(trainer, 2)).kept == {"n0", "n1"}


def test_a_cordoned_node_takes_no_pod_and_the_control_plane_always_stays():
    cordoned, *others = nodes(3)
    cordoned["spec"]["unschedulable"] = True
    plane = nodes(1, 3, {"node-role.kubernetes.io/control-plane": ""}, taints=[TAINT])

    assert pack([cordoned, *others, *plane], [("n0", replica())]).kept == {"n1", "n3"}


def test_pods_that_are_heavy_in_different_resources_share_nodes():
    placed = one_on_each(replica("4", "200Mi")) + one_on_each(replica("200m", "4Gi"))

    assert len(pack(nodes(), placed).kept) == 3


def test_pods_that_find_no_room_are_named():
    assert pack(nodes(2), [*one_on_each(replica("6"), 2), ("n0", replica("5"))]).homeless == (2,)
    assert pack(nodes(1), [("n0", replica("11", kind="DaemonSet"))]).homeless == (0,)


def test_nodes_that_are_too_few_get_copies_that_have_their_daemon_sets():
    placed = one_on_each(replica("4", kind="DaemonSet"), 2) + one_on_each(replica("3"), 2) * 5

    packing = pack(nodes(2), placed)

    assert (len(packing.kept), len(packing.added), len(packing.homeless)) == (2, 3, 6)


@given(st.lists(st.lists(st.tuples(st.integers(1, 10), st.integers(1, 10))), max_size=6))
def test_pods_that_run_today_always_fit_on_nodes_that_hold_their_sum(wishes):
    placed, total = [], [0, 0]
    for number, sizes in enumerate(wishes):
        cores = gib = 0
        for cpu, memory in sizes:
            if cores + cpu <= 10 and gib + memory <= 10:
                cores, gib = cores + cpu, gib + memory
                placed.append((f"n{number}", replica(str(cpu), f"{memory}Gi")))
        total = [total[0] + cores, total[1] + gib]

    packing = pack(nodes(len(wishes)), placed)

    assert not packing.homeless
    assert 10 * len(packing.kept) >= max(total)
