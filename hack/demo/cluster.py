"""A control plane and a Prometheus on loopback, with made-up services. Its nodes run nothing."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hack.demo.services import NODES, SERVICES
from tests.controller.cluster import running_controller
from tests.harness.control_plane import ControlPlane
from tests.harness.made_up_cluster import MadeUpCluster
from tests.harness.pretend_kubelet import PretendKubelet
from tests.harness.processes import Service
from tests.harness.release import Release
from tests.harness.tools import tool

DAYS = 9
# The report is headed with this name, so a page that is passed on still says what it shows.
CONTEXT = "made-up-cluster"
# The controller's waits scale with its interval, which is 15 s by default.
INTERVAL_MS = 100
SPEED = 15_000 // INTERVAL_MS


class DemoCluster(Service):
    """A context manager. It has no podfit until `install` is called."""

    def __init__(self, directory):
        super().__init__()
        self._directory = directory

    @property
    def variables(self):
        """What a shell needs to use the cluster, apart from `folders` on its path."""
        return {
            "KUBECONFIG": str(self._kubeconfig),
            "PROMETHEUS": self._prometheus,
            "PROMETHEUS_IN_CLUSTER": self._prometheus,
        }

    @property
    def folders(self):
        programs = tool("kubectl"), tool("helm"), sys.executable
        return os.pathsep.join(str(Path(each).parent) for each in programs)

    def install(self):
        """The chart, with the values that the tutorial gives it."""
        jobs = {job: {"enabled": True} for job in ("learn", "resize")}
        values = {"controller": jobs | {"prometheus": {"url": self._prometheus}}}
        release = self.enter_context(Release(self._plane, self._directory, values))
        # The webhook and the controller start side by side.
        with ThreadPoolExecutor() as pool:
            webhook = pool.submit(release.start)
            release.enter_context(running_controller(release, f"--interval={INTERVAL_MS}ms"))
            webhook.result()
        release.mark_ready()

    def _start(self):
        self._plane = self.enter_context(ControlPlane(self._directory))
        self.kube = self._plane.kube
        # A file of its own, since the scheduler may be reading the admin's at this moment.
        (admin,) = json.loads(Path(self.kube.kubeconfig).read_text())["users"]
        self._kubeconfig = self._plane.write_kubeconfig(CONTEXT, admin["user"]["token"])
        made_up = MadeUpCluster(self.kube, self._directory, NODES, SERVICES, days=DAYS)
        self._prometheus = self.enter_context(made_up).prometheus.url
        self.enter_context(PretendKubelet(self.kube))
