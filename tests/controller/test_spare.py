"""Spare capacity with the real scheduler and Eviction API, with only that job of the chart on.

The node and the thresholds are those of Hadoop YARN's tests of over-allocation.
"""

import contextlib
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from policies import parse_quantity
from tests.controller.cluster import (
    apply,
    events,
    report_running,
    running_controller,
    sized_namespace,
)
from tests.controller.metrics_api import MetricsApi
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.harness.tools import ROOT, tool
from tests.support.builders import container, limit_range, node, pod, sizes

SPARE = {
    "enabled": True,
    "nodeSelector": "spare=yes",
    "reclaimThreshold": 0.75,
}
IDLE, BUSY, FULL = ("1", "512Mi"), ("4", "512Mi"), ("1", "2000Mi")
TIER = {"tier": "opportunistic"}
PROBE = pod(container("app", "1"), annotations=TIER)


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    values = {"controller": {"interval": "300ms", "spareCapacity": SPARE}}
    with Release(plane, tmp_path_factory.mktemp("spare"), values) as release:
        release.start()
        yield release


@pytest.fixture(scope="module")
def metrics(kube, tmp_path_factory):
    with MetricsApi(kube, tmp_path_factory.mktemp("metrics")) as api:
        yield api


class Machine:
    """A node of 4 cores and 2048 MiB, all of it reserved by a regular pod, in a namespace."""

    def __init__(self, kube, selected="yes"):
        self.kube, self.name = kube, f"node-{secrets.token_hex(4)}"
        taint = {"key": "pool", "value": self.name, "effect": "NoSchedule"}
        labels = {"pool": self.name, "spare": selected}
        self.placement = {"nodeSelector": labels, "tolerations": [taint]}
        self.stored = kube.add_node(node(self.name, "4", "2048Mi", labels, [taint]))
        self.namespace = sized_namespace(kube, {"opportunistic": "true"}, PROBE)
        self.regular = self.run("4", "2048Mi", annotations=None, age=100)

    def create(self, cpu, memory, annotations=TIER, **fields):
        manifest = pod(container("app", cpu, memory), annotations=annotations, **self.placement)
        manifest["metadata"] |= fields
        if annotations:
            wait_until_opportunistic(self.kube, manifest, self.namespace)
        return self.kube.create(manifest, self.namespace).body

    def run(self, *size, age=600, **fields):
        stored = self.create(*size, **fields)
        eventually(lambda: self.kube.get(self.kube.path(stored))["spec"].get("nodeName"))
        return report_running(self.kube, stored, age=age)

    def offer(self):
        status = self.kube.get(self.kube.path(self.stored))["status"]
        assert status["capacity"] == status["allocatable"]
        values = (status["allocatable"].get(f"podfit.io/spare-{r}") for r in ("cpu", "memory"))
        return tuple(value and parse_quantity(value) // 1000 for value in values)

    def offers(self, millicores, mebibytes):
        return eventually(lambda: self.offer() == (millicores, mebibytes))

    def evicted(self):
        pods = self.kube.get(f"/api/v1/namespaces/{self.namespace}/pods")["items"]
        return {name_of(each) for each in pods if "deletionTimestamp" in each["metadata"]}


def wait_until_opportunistic(kube, manifest, namespace):
    """A pod stays regular until the webhook has seen an offer on a node that it can land on."""
    eventually(lambda: kube.create(manifest, namespace, dry_run=True).body["spec"]["priority"] < 0)


def name_of(stored):
    return stored["metadata"]["name"]


@pytest.fixture
def machines(kube, release):
    made = []

    def add(count):
        made.extend(Machine(kube) for _ in range(count))
        return made[-count:]

    yield add
    for machine in made:
        kube.delete(kube.path(machine.stored))


class TestLiveController:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def controller(cls, release, metrics):
        with running_controller(release) as controller:
            metrics.wait_for_read()
            yield controller
            assert controller.metric("podfit_controller_failures_total", action="event") == 0

    def test_idle_capacity_is_offered_and_a_pod_binds_to_a_fully_reserved_node(
        self, kube, metrics, machines, controller
    ):
        (machine,) = machines(1)
        metrics.measure({machine.name: BUSY})
        machine.offers(0, 0)
        waiting = machine.create("1500m", "256Mi")
        assert (sizes(waiting), waiting["spec"]["priority"]) == (["0"], -100)

        metrics.measure({machine.name: IDLE})

        machine.offers(2000, 1024)
        eventually(lambda: kube.get(kube.path(waiting))["spec"].get("nodeName") == machine.name)
        writes = controller.metric("podfit_spare_offers_total")
        # Until the pod shows in a sample, what it holds is not offered a second time.
        metrics.measure({machine.name: ("1100m", "512Mi")})
        metrics.wait_for_read()
        assert machine.offer() == (2000, 1024)
        assert controller.metric("podfit_spare_offers_total") == writes
        assert controller.metric("podfit_spare_cpu_cores", state="held") == 1.5
        assert events(kube, machine.stored) == {
            "SpareCapacityOffered": [
                "The node now offers its spare capacity, which at present is nothing"
            ]
        }

        kube.delete(kube.path(waiting))
        metrics.measure({machine.name: ("3500m", "512Mi")})
        machine.offers(0, 0)

        kube.patch(kube.path(machine.stored), {"metadata": {"labels": {"spare": "no"}}})
        machine.offers(None, None)

    def test_cpu_is_reclaimed_after_three_samples_running(self, kube, metrics, machines):
        steady, dipping = machines(2)
        metrics.measure({steady.name: IDLE, dipping.name: IDLE})
        for machine in (dipping, steady):
            machine.offers(2000, 1024)
            _, *newer = (machine.run("500m", "64Mi", age=age) for age in (900, 800, 700))
        metrics.wait_for_read()

        metrics.measure({steady.name: BUSY, dipping.name: BUSY})
        metrics.measure({steady.name: BUSY, dipping.name: BUSY})
        metrics.wait_for_read()
        metrics.wait_for_read()
        assert steady.evicted() == set()
        metrics.measure({steady.name: BUSY, dipping.name: ("2900m", "512Mi")})
        metrics.measure({dipping.name: BUSY})
        metrics.wait_for_read()

        assert steady.evicted() == set(map(name_of, newer))
        assert dipping.evicted() == set()
        assert events(kube, steady.stored)["SpareCapacityReclaimed"] == [
            "Opportunistic pods evicted to free 1 CPU: 2"
        ]

    def test_memory_is_reclaimed_at_once_as_far_as_budgets_allow(self, kube, metrics, machines):
        free, budgeted = machines(2)
        metrics.measure({free.name: IDLE, budgeted.name: IDLE})
        free.offers(2000, 1024)
        budgeted.offers(2000, 1024)
        _, _, greedy = (free.run("100m", "100Mi", age=age) for age in (900, 800, 700))
        metrics.measure_pod(greedy, "100m", "464Mi")
        older = budgeted.run("100m", "300Mi", age=900)
        budgeted.run("100m", "500Mi", labels={"app": "protected"})
        protect(kube, budgeted.namespace, {"app": "protected"})

        metrics.measure({free.name: FULL, budgeted.name: FULL})
        metrics.wait_for_read()
        first = free.evicted(), budgeted.evicted()
        # The victims are still terminating, so the same excess takes no more of them.
        metrics.measure({free.name: FULL, budgeted.name: FULL})
        metrics.wait_for_read()

        assert first == (free.evicted(), budgeted.evicted())
        assert first == ({name_of(greedy)}, {name_of(older)})
        assert events(kube, greedy)["SpareCapacityReclaimed"] == [
            f"Evicted from spare capacity, because node {free.name} needs 464Mi of memory back"
        ]
        assert len(events(kube, budgeted.stored)["ReclaimBlocked"]) == 1

    def test_a_pod_that_claims_an_absurd_amount_holds_up_nothing(self, kube, metrics, machines):
        claimed, other = machines(2)
        app = container("app", others={"podfit.io/spare-cpu": "1e400/1e400"})
        stored = kube.create(pod(app, nodeName=claimed.name), claimed.namespace).body

        claimed.offers(4000, 0)
        metrics.measure({other.name: IDLE})

        other.offers(2000, 1024)
        kube.delete(kube.path(stored))

    def test_without_metrics_nothing_new_is_offered_and_nothing_is_evicted(self, metrics, machines):
        stale, down = machines(2)
        metrics.measure({stale.name: IDLE, down.name: IDLE})
        for machine in (stale, down):
            machine.offers(2000, 1024)
            batch = machine.run("500m", "500Mi")

        metrics.measure({stale.name: FULL}, age=121)
        stale.offers(500, 500)
        with contextlib.ExitStack() as outage:
            outage.callback(setattr, metrics, "failing", None)
            metrics.failing = "/nodes"
            down.offers(500, 500)
            metrics.failing = f"/pods/{name_of(batch)}"
            metrics.measure({down.name: FULL})
            metrics.wait_for_read()

        assert stale.evicted() == down.evicted() == set()
        metrics.measure({down.name: FULL})
        eventually(lambda: down.evicted() == {name_of(batch)})


def protect(kube, namespace, labels):
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "all"}}
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    stored = kube.create(budget | {"spec": spec}, namespace).body
    eventually(lambda: kube.get(kube.path(stored))["status"]["currentHealthy"])


def test_a_limit_range_that_forbids_zero_keeps_the_pod_regular(kube, release):
    namespace = kube.namespace(
        {"mode": "enforce", "profile": "batch"}, limit_range(min={"cpu": "10m"})
    )

    created = eventually(lambda: (r := kube.create(PROBE, namespace, dry_run=True)).warnings and r)

    assert (sizes(created.body), created.body["spec"]["priority"]) == (["1"], 0)
    assert "LimitRange limits demands at least 10m" in created.warnings[0]


def test_an_opportunistic_pods_manifest_can_be_applied_again(kube, machines):
    (machine,) = machines(1)
    offer_by_hand(machine)
    namespace = kube.namespace({"mode": "enforce", "profile": "batch"})
    manifest = pod(container("app", "1"), **machine.placement)
    wait_until_opportunistic(kube, manifest, namespace)

    first, second = (apply(kube, manifest, namespace) for _ in range(2))

    assert sizes(first, "podfit.io/spare-memory") == ["128/128"]
    assert second["spec"] == first["spec"]


def test_a_pod_that_asks_for_spare_resources_itself_gets_the_low_priority(kube, release):
    asking = pod(container("app", others={"podfit.io/spare-cpu": "100/100"}))
    namespace = kube.namespace({"mode": "enforce"})

    created = eventually(lambda: kube.create(asking, namespace, dry_run=True))

    assert created.body["spec"]["priorityClassName"] == "podfit-opportunistic"
    assert (created.body["spec"]["priority"], created.warnings) == (-100, [])
    assert not kube.try_create(asking, kube.namespace({"mode": "off"}), dry_run=True).ok


def offer_by_hand(machine):
    offer = {"podfit.io/spare-cpu": "500", "podfit.io/spare-memory": "500"}
    status = {"capacity": offer, "allocatable": offer}
    machine.kube.patch(f"{machine.kube.path(machine.stored)}/status", {"status": status})


def test_a_dry_run_reports_and_neither_offers_nor_evicts(plane, tmp_path, metrics, machines):
    idle, full = machines(2)
    offer_by_hand(full)
    batch = full.run("500m", "500Mi")
    values = {
        "webhook": {"enabled": False},
        "controller": {"spareCapacity": SPARE | {"dryRun": True}},
    }

    with (
        Release(plane, tmp_path, values, name="podfit-dry") as dry,
        running_controller(dry) as controller,
    ):
        metrics.wait_for_read()
        metrics.measure({idle.name: IDLE, full.name: FULL})
        metrics.wait_for_read()
        metrics.wait_for_read()
        assert controller.metric("podfit_controller_failures_total") == 0

    would = {
        message: [
            line.get("offer") or line["pod"]
            for line in controller.logs()
            if line["message"] == message
        ]
        for message in ("would offer", "would evict")
    }
    assert would == {
        "would offer": ["2 CPU and 1024Mi of memory"],
        "would evict": [f"{full.namespace}/{name_of(batch)}"],
    }
    assert (idle.offer(), full.evicted()) == ((None, None), set())


def test_the_documented_commands_take_the_offers_off(kube, machines, tmp_path):
    offering, _never_offered = machines(2)
    offer_by_hand(offering)
    page = (ROOT / "docs/guide/spare-capacity.md").read_text()
    (script,) = re.findall(r"```sh\n(for node in .*?)```", page, re.DOTALL)
    env = {"PATH": str(Path(tool("kubectl")).parent), "KUBECONFIG": kube.kubeconfig}
    env["HOME"] = str(tmp_path)

    subprocess.run(["/bin/sh", "-e", "-c", script], env=env, check=True, capture_output=True)

    assert offering.offer() == (None, None)
