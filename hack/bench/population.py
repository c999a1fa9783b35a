"""A control plane filled with namespaces and Nodes, and a podfit that watches it."""

import itertools
import sys
import time
from random import Random

from hack.bench.client import Endpoint, api_endpoint
from hack.bench.contenders import wait_until_listening
from hack.bench.manifests import autoscaled, cloud_node, namespace, service_pod
from hack.bench.storage import named, store
from tests.e2e.test_optional_kinds import VPA_CRD
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import Podfit
from tests.harness.processes import Process, eventually, free_port
from tests.support.builders import limit_range, quota, review

# This profile looks for the smallest node that a pod can land on.
_LABELS = {"mode": "enforce", "profile": "burst"}
_LIMIT_RANGE = limit_range(min={"cpu": "5m"}, defaultRequest={"cpu": "100m", "memory": "128Mi"})
_HARD = {"requests.cpu": "1k", "requests.memory": "4Ti", "pods": "1k"}
_SELECTORS = [
    {},
    *({"topology.kubernetes.io/zone": f"region-1{zone}"} for zone in "abc"),
    *({"node.kubernetes.io/instance-type": f"general.{cores}x"} for cores in (8, 16, 32, 64)),
]
_MERGE = "application/merge-patch+json"


class Population:
    """`size` Nodes, and as many namespaces with a LimitRange and a quota. Ends with `stack`."""

    def __init__(self, stack, directory, size):
        self._stack, self._random = stack, Random(3)
        self.plane = plane = stack.enter_context(ControlPlane(directory, controllers=False))
        self._api_ports = (plane.port, free_port())
        self.namespaces = names = [f"team-{index}" for index in range(size)]
        nodes = [cloud_node(self._random, index) for index in range(size)]
        self._nodes = [each["metadata"]["name"] for each in nodes]
        plane.kube.create(VPA_CRD)
        store(plane, nodes)
        store(plane, (namespace(each, _LABELS) for each in names))
        store(plane, (named(_LIMIT_RANGE, "limits", each) for each in names))
        store(plane, (named(quota(_HARD, self._used()), "quota", each) for each in names))

    @property
    def api(self):
        return api_endpoint(self.plane)

    def add_autoscalers(self):
        """One of each kind in every namespace, and the Deployment of the namespace's name."""
        for kind in zip(*map(autoscaled, self.namespaces), strict=True):
            placed = zip(kind, self.namespaces, strict=True)
            store(self.plane, (named(each, name, name) for each, name in placed))

    def start_podfit(self):
        """Through a relay, so that its API server can be replaced."""
        plane, port = self.plane, free_port()
        command = [sys.executable, "-m", "hack.bench.relay", port, *self._api_ports]
        self.relay = Process(command, plane.directory / "relay.log")
        self._stack.callback(self.relay.kill)
        wait_until_listening(self.relay, port)
        kubeconfig = plane.write_kubeconfig("podfit", self.api.authorization.split()[-1], port)
        started = time.monotonic()
        self.podfit = self._stack.enter_context(
            Podfit(plane.directory, f"--kubeconfig={kubeconfig}", ready=False)
        )
        eventually(lambda: self.podfit.admin("/readyz").is_success, seconds=600, pause=0.2)
        self.seconds_to_ready = time.monotonic() - started
        self.endpoint = Endpoint(self.podfit.url, self.podfit.certificate)

    def start_next_api_server(self):
        """Returns the earlier one. podfit stays with that until it is killed."""
        (port,) = set(self._api_ports) - {self.plane.port}
        return self.plane.start_next_api_server(port)

    def reviews(self):
        """Endless, and spread over all namespaces and eight placements."""
        random, requests = Random(4), []
        for name in self.namespaces:
            manifest = service_pod(random, deployment=name, nodeSelector=random.choice(_SELECTORS))
            requests.append(self.endpoint.request(review(manifest, name)))
        return itertools.cycle(requests)

    def changes(self):
        """Endless. Of every ten, six use quota, three are heartbeats and one relabels a Node."""
        for number in itertools.count():
            node = f"/api/v1/nodes/{self._random.choice(self._nodes)}"
            if number % 10 < 6:
                yield self._quota_use(self._random.choice(self.namespaces))
            elif number % 10 < 9:
                ready = {"type": "Ready", "status": "True", "message": f"beat {number}"}
                yield self._patch(f"{node}/status", {"status": {"conditions": [ready]}})
            else:
                yield self._patch(node, {"metadata": {"labels": {"revision": str(number)}}})

    def _used(self):
        return {key: str(self._random.randrange(400)) for key in _HARD}

    def _quota_use(self, name):
        path = f"/api/v1/namespaces/{name}/resourcequotas/quota/status"
        return self._patch(path, {"status": {"hard": _HARD, "used": self._used()}})

    def _patch(self, path, body):
        return self.api.request(body, path, "PATCH", _MERGE)
