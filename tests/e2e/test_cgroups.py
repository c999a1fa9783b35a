"""What containers really get. These need a kubelet with cgroup v2: see `make cluster-test`.

Containers report on their own cgroups in their logs. A container's `cpu.weight` for a given request
differs between runtimes, so it is compared with that of a container that podfit has not changed.
"""

import contextlib
import time

import pytest

from tests.harness.kubelet import GATE, IDLE, PAUSE, RealPod, enforcing_namespace, patiently, shell
from tests.support.builders import container, pod

pytestmark = pytest.mark.usefixtures("kubelet")

MIB = 2**20
FILES = ("cpu.weight", "cpu.max", "memory.max")
REPORT = f"cd /sys/fs/cgroup; cat {' '.join(FILES)}"
REPORTING = shell(f"{REPORT}; exec sleep 3600")
MEASURED_SECONDS = 8
# Keeps one CPU busy, the same in every container, so that they contend on a node of any size.
# Each second it prints the node's uptime in seconds and its own CPU time in microseconds.
SPIN = """(
    read self _ </proc/self/stat
    taskset -pc $(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status) $self >/dev/null
    while :; do
        read now _ </proc/uptime
        [ "${now%.*}" = "$last" ] && continue
        last=${now%.*}
        read _ used </sys/fs/cgroup/cpu.stat
        echo $now $used
    done
)"""
SPINNING = shell(f"{REPORT}; {SPIN}; exit")
LOAD_EVERY_CPU = "for _ in $(seq $(nproc)); do while :; do :; done & done; wait"


def files(running, name):
    lines = patiently(lambda: len(log := running.log(name)) >= len(FILES) and log)
    return dict(zip(FILES, lines, strict=False))


def cpu_share(first, second):
    """The first container's part of the CPU that two spinning ones got, once both were running."""

    def rates():
        series = [
            [tuple(map(float, line.split())) for line in running.log(name)[len(FILES) :]]
            for running, name in (first, second)
        ]
        assert all(series)
        start = max(points[0][0] for points in series)
        found = []
        for points in series:
            (since, before), *later = [point for point in points if point[0] >= start] or [(0, 0)]
            ends = [point for point in later if point[0] >= since + MEASURED_SECONDS]
            assert ends
            found.append((ends[0][1] - before) / (ends[0][0] - since))
        return found

    own, other = patiently(rates)
    print(f"CPU shares: {own / (own + other):.0%} and {other / (own + other):.0%}")
    return own / (own + other)


def wait_for_an_offer(kube):
    """A pod that is already waiting can bind before the kubelet has seen the offer, and fail."""

    def offers():
        nodes = kube.get("/api/v1/nodes")["items"]
        return {each["status"]["allocatable"].get("podfit.io/spare-cpu", "0") for each in nodes}

    patiently(lambda: offers() - {"0"})
    time.sleep(2)


# This test comes first, because it has to wait until a node is idle enough to make an offer.
def test_an_opportunistic_pod_yields_to_a_regular_one_and_is_evicted_under_its_load(kube):
    if not kube.request("GET", "/apis/metrics.k8s.io/v1beta1").ok:
        pytest.skip("without metrics.k8s.io, no node offers spare capacity")
    # It ignores SIGTERM, so it outlasts the measurement even on a node that one busy CPU fills.
    worker = container("app", "20m", "16Mi/64Mi", **shell(f"{REPORT}; {PAUSE}; {SPIN}; exit"))
    batch = pod(worker, terminationGracePeriodSeconds=20)
    namespace = enforcing_namespace(kube, {"opportunistic.all": "true"}, batch)
    script = f"{REPORT}; {SPIN} & {PAUSE}; {LOAD_EVERY_CPU}"
    wait_for_an_offer(kube)

    with RealPod(kube, batch, namespace) as opportunistic:
        node = opportunistic.wait_until_running()["spec"]["nodeName"]
        cgroup = files(opportunistic, "app")
        service = pod(container("app", "200m", **shell(script)), nodeName=node)
        with RealPod(kube, service, kube.namespace()) as regular:
            regular.wait_until_running()
            opportunistic.proceed()
            share = cpu_share((opportunistic, "app"), (regular, "app"))
            regular.proceed()

            patiently(lambda: "SpareCapacityReclaimed" in opportunistic.events())
            assert "deletionTimestamp" not in regular.get()["metadata"]
        patiently(opportunistic.is_gone)

    assert (cgroup["cpu.weight"], cgroup["memory.max"]) == ("1", str(64 * MIB))
    assert share < 0.3


def test_a_folded_step_is_not_starved_by_a_busy_sidecar_that_has_no_request(kube):
    steps = container("first", "200m", **REPORTING), container("second", "200m", **SPINNING)
    manifest = pod(*steps, container("sidecar", **SPINNING), annotations={"steps": "first,second"})

    with RealPod(kube, manifest, enforcing_namespace(kube, {}, manifest)) as folded:
        folded.wait_until_running()

        assert cpu_share((folded, "second"), (folded, "sidecar")) > 0.65
        assert files(folded, "first")["cpu.weight"] == files(folded, "second")["cpu.weight"]


def test_a_boost_has_ended_in_the_cgroup_by_the_time_the_controller_says_so(kube):
    manifest = pod(container("app", "20m/500m", **IDLE), readinessGates=[{"conditionType": GATE}])
    namespace = enforcing_namespace(kube, {"startup-boost.requests": "true"}, manifest)

    with RealPod(kube, manifest, namespace) as boosted:
        boosted.wait_until_running()
        assert boosted.cgroup("cpu.max") == "100000 100000"

        boosted.open_gate()
        boosted.wait_until_boost_ends()

        assert boosted.cgroup("cpu.max") == "50000 100000"
        assert boosted.get()["status"]["containerStatuses"][0]["restartCount"] == 0
        assert patiently(boosted.events) == ["BoostReverted"]


# By name: a namespace's labels, and the CPU and memory that the container is written with.
SIZED = {
    "untouched": (None, "100m", None),
    "defaults": ({"defaults.cpu": "100m", "defaults.memory": "16Mi"}, None, None),
    "limit-ratio": ({"limit-ratio.cpu": "10", "limit-ratio.memory": "2"}, "50m", "32Mi"),
    "no-cpu-limits": ({"profile": "no-cpu-limits"}, "10m/500m", None),
    "overcommit": ({"overcommit.cpu": "10"}, "/1", None),
}


class TestSizes:
    @pytest.fixture(scope="class")
    @classmethod
    def cgroups(cls, kube):
        """The pods start together, which is quicker than one after another."""
        planned = {}
        for name, (labels, *size) in SIZED.items():
            manifest = pod(container("app", *size, **shell(REPORT)), restartPolicy="Never")
            namespace = enforcing_namespace(kube, labels, manifest) if labels else kube.namespace()
            planned[name] = manifest, namespace
        with contextlib.ExitStack() as stack:
            pods = {name: stack.enter_context(RealPod(kube, *planned[name])) for name in planned}
            yield {name: files(each, "app") for name, each in pods.items()}

    def test_defaults_gives_a_container_the_weight_of_its_new_request(self, cgroups):
        assert cgroups["defaults"]["cpu.weight"] == cgroups["untouched"]["cpu.weight"] != "1"

    def test_limit_ratio_sets_limits(self, cgroups):
        limits = [cgroups["limit-ratio"][name] for name in ("cpu.max", "memory.max")]

        assert limits == ["50000 100000", str(64 * MIB)]

    def test_limit_ratio_removes_a_limit(self, cgroups):
        assert cgroups["no-cpu-limits"]["cpu.max"] == "max 100000"

    def test_overcommit_lowers_the_weight_and_keeps_the_limit(self, cgroups):
        assert cgroups["overcommit"] == cgroups["untouched"] | {"cpu.max": "100000 100000"}
