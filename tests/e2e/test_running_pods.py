"""Resizing pods that really run. It needs a kubelet, a source of use, and a chart that has
`controller.resize.enabled` and a `controller.interval` of 2s or less: see `make cluster-test`."""

import itertools
import time

import pytest

from policies import parse_quantity
from policies.core.model.times import read_duration
from policies.core.stored.pod import StoredPod
from tests.harness.kubelet import IDLE, PATIENCE_SECONDS, PAUSE, RealPod, patiently, shell
from tests.harness.processes import eventually
from tests.support.builders import container, pod, sizes
from tests.support.commands import controller
from tests.support.running import service
from tests.support.usage import history_of

pytestmark = pytest.mark.usefixtures("kubelet", "interval")

CPU, MEMORY = "100m/1", "128Mi/256Mi"
# dd holds its buffer until the pipe closes.
GROWS = shell(f"{PAUSE}; dd if=/dev/zero bs=100M count=1 | sleep 3600")
RUNS_OUT = shell(f"{PAUSE}; exec dd if=/dev/zero of=/dev/null bs=400M count=1")
SCHEDULED = {
    "schedulerName": "default-scheduler",
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 1,
}


@pytest.fixture(scope="module")
def interval(kube):
    selector = "app.kubernetes.io/name=podfit,app.kubernetes.io/component=controller"
    for each in kube.get("/apis/apps/v1/deployments", labelSelector=selector)["items"]:
        given = each["spec"]["template"]["spec"]["containers"][0]["args"]
        flags = dict(flag.partition("=")[::2] for flag in given)
        seconds = read_duration(flags.get("--interval", "15s"))
        if "--resize" in flags and "--resize-dry-run" not in flags and seconds <= 2:
            return seconds
    return pytest.skip("needs controller.resize.enabled and a controller.interval of 2s or less")


class Running:
    """A Deployment whose history says that it uses next to nothing. It goes on the way out."""

    def __init__(self, kube, script, replicas, *, sized_at_admission):
        self._kube, self.namespace = kube, kube.namespace()
        app = container("app", CPU, MEMORY, **script)
        history = history_of(service("web", app), {"app": (10, 8)}, namespace=self.namespace)
        kube.create(history, self.namespace)
        if sized_at_admission:
            self.set_mode("enforce")
            probe = service("web", app)
            patiently(lambda: sizes(kube.create(probe, self.namespace, dry_run=True).body) != [CPU])
        manifest = controller(pod(app, **SCHEDULED), replicas=replicas)
        self._path = kube.path(kube.create(manifest, self.namespace).body)
        patiently(lambda: kube.get(self._path)["status"].get("readyReplicas") == replicas)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._kube.delete(self._path)
        patiently(lambda: not self.pods())

    def set_mode(self, mode):
        labels = {"podfit.io/mode": mode, "podfit.io/right-size": "true"}
        self._kube.patch(f"/api/v1/namespaces/{self.namespace}", {"metadata": {"labels": labels}})

    def pods(self):
        return self._kube.get(f"/api/v1/namespaces/{self.namespace}/pods")["items"]

    def held(self, resource):
        """The request of each pod, as the kubelet reports it."""
        return [each["resources"]["requests"][resource] for each in self._statuses()]

    def restarts(self):
        return sum(each["restartCount"] for each in self._statuses())

    def run(self, *command):
        """In the first pod."""
        name = self.pods()[0]["metadata"]["name"]
        result = self._kube.kubectl("exec", "-n", self.namespace, name, "--", *command)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def weight(self):
        return int(self.run("cat", "/sys/fs/cgroup/cpu.weight"))

    def events(self, reason):
        found = self._kube.get(f"/api/v1/namespaces/{self.namespace}/events")["items"]
        return [each["message"] for each in found if each["reason"] == reason]

    def _statuses(self):
        return [each["status"]["containerStatuses"][0] for each in self.pods()]


def test_a_deployment_is_lowered_a_fifth_at_a_time(kube, interval):
    with Running(kube, IDLE, 5, sized_at_admission=False) as web:
        weight, pause = web.weight(), 40 * interval

        def cut_at():
            made = [StoredPod(each).believed.record.resizes.made for each in web.pods()]
            return all("cut" in each for each in made) and sorted(each["cut"] for each in made)

        web.set_mode("enforce")
        times = eventually(cut_at, PATIENCE_SECONDS + 6 * pause, pause=2)

        assert all(later - earlier >= pause for earlier, later in itertools.pairwise(times))
        assert all(parse_quantity(each) < parse_quantity("128Mi") for each in web.held("memory"))
        assert web.weight() < weight
        assert web.restarts() == 0


def test_a_container_that_outgrows_its_memory_is_raised_within_two_minutes(kube):
    with Running(kube, GROWS, 1, sized_at_admission=True) as web:
        web.run("touch", "/tmp/proceed")
        began = time.monotonic()

        patiently(lambda: parse_quantity(web.held("memory")[0]) > parse_quantity("100Mi"))

        assert time.monotonic() - began < 120
        assert "outgrew its request" in patiently(lambda: web.events("RequestsRaised"))[0]
        assert web.restarts() == 0


def test_a_raise_that_the_node_has_no_room_for_is_taken_back_and_told(kube):
    with Running(kube, GROWS, 1, sized_at_admission=True) as web:
        (before,) = web.pods()
        name = before["spec"]["nodeName"]

        def staying():
            """A pod that is still terminating would leave room after all."""
            found = kube.get("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")["items"]
            return all("deletionTimestamp" not in each["metadata"] for each in found) and found

        on_it = map(StoredPod, patiently(staying))
        free = parse_quantity(kube.get(f"/api/v1/nodes/{name}")["status"]["allocatable"]["memory"])
        free -= sum(
            p.held.charged("requests").get("memory", 0) for p in on_it if not p.status.finished
        )
        filler = pod(container("filler", memory=str(free // 1000), **IDLE), nodeName=name)

        with RealPod(kube, filler, kube.namespace({"mode": "off"})) as filling:
            filling.wait_until_running()
            web.run("touch", "/tmp/proceed")

            assert "taken back: Deferred" in patiently(lambda: web.events("ResizeFailed"))[0]
            assert sizes(web.pods()[0], "memory") == sizes(before, "memory")
            assert web.restarts() == 0


def test_after_an_oom_kill_every_replica_has_its_written_requests(kube):
    with Running(kube, RUNS_OUT, 3, sized_at_admission=True) as web:
        assert "100m" not in web.held("cpu")

        web.run("touch", "/tmp/proceed")

        patiently(lambda: web.held("cpu") == ["100m"] * 3)
        assert all(parse_quantity(each) >= parse_quantity("128Mi") for each in web.held("memory"))
        assert patiently(web.restarts) == 1, "only the container that was killed"


def test_with_the_mode_off_all_go_back(kube):
    with Running(kube, IDLE, 3, sized_at_admission=True) as web:
        weight = web.weight()

        web.set_mode("off")

        patiently(lambda: (web.held("cpu"), web.held("memory")) == (["100m"] * 3, ["128Mi"] * 3))
        assert web.weight() > weight
        assert web.restarts() == 0
