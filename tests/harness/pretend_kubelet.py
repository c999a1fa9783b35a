"""Lets rollouts, resizes and deletions finish on nodes that have no kubelet. It runs nothing."""

import copy
import threading
import time

from tests.harness.processes import Service
from tests.support.lifetimes import status_of


class PretendKubelet(Service):
    """A context manager. It reports bound pods as Ready and resized, and removes deleted ones."""

    def __init__(self, kube):
        super().__init__()
        self._kube, self._stopping = kube, threading.Event()

    def _start(self):
        thread = threading.Thread(target=self._run)
        thread.start()
        self.callback(thread.join)
        self.callback(self._stopping.set)

    def _run(self):
        while not self._stopping.wait(0.3):
            for pod in self._kube.get("/api/v1/pods", fieldSelector="spec.nodeName!=")["items"]:
                self._tend(pod)

    def _tend(self, pod):
        # A call that fails, as for a pod that has just gone, is made again in the next round.
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
        if "deletionTimestamp" in pod["metadata"]:
            self._kube.request("DELETE", path, gracePeriodSeconds=0)
            return
        status = copy.deepcopy(pod["status"])
        if status["phase"] == "Pending":
            status = status_of(pod, time.time(), ready=time.time())
        specs = {each["name"]: each for each in pod["spec"]["containers"]}
        for each in status.get("containerStatuses", ()):
            each["resources"] = specs[each["name"]]["resources"]
        if status != pod["status"]:
            # The version keeps this from undoing what somebody else has just reported.
            version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "status": status}
            self._kube.request("PATCH", f"{path}/status", patch, "application/merge-patch+json")
