"""Made-up services in a real API server, with their made-up past in a real Prometheus."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tests.harness.processes import Service, eventually
from tests.harness.prometheus import Prometheus
from tests.support.builders import node
from tests.support.lifetimes import status_of

DAY = 86400
# The control plane needs these as `more_controllers`, unless there are only Deployments.
CONTROLLERS = ("statefulset", "daemonset")
# From the Unix time and the number of the replica, millicores and MiB.
Use = Callable[[float, int], tuple[float, float]]


class MadeUpService(NamedTuple):
    namespace: str
    name: str
    # A DaemonSet has one for each node, numbered in the order of the nodes.
    replicas: int
    # Each container's manifest, and what it uses.
    containers: Sequence[tuple[dict, Use]]
    kind: str = "Deployment"
    # The percentage of CPU that an HPA aims for. Its minimum is `replicas`.
    hpa_percent: int | None = None
    max_replicas: int = 20
    volumes: Sequence[dict] = ()
    # For the workload and its pods.
    labels: dict | None = None


class MadeUpCluster(Service):
    """A context manager that yields once every pod is Ready and `prometheus` has its past.

    `nodes` gives cores and GiB by name, and must have room for the services. Kubernetes' own
    controllers make and place the pods, so they are created now, but their status and their
    samples say that they started `days` before `now`. New samples keep arriving every `step`
    seconds. Namespaces that are missing are created with no labels. Nothing is deleted at the end.
    """

    def __init__(self, kube, directory, nodes, services, *, now=None, days=9, step=120):
        super().__init__()
        self.kube, self.nodes, self.services = kube, nodes, services
        self.now = now or time.time()
        self.started, self.step = self.now - days * DAY, step
        self.prometheus = Prometheus(directory / "prometheus")
        self.namespaces = sorted({each.namespace for each in services})
        self._pods, self._cpu_seconds = {}, {}

    def pods(self, service):
        """As they were stored, in the order of the replicas' numbers."""
        return self._pods[service.namespace, service.name]

    @property
    def sample_times(self):
        """Those of the past. A container is first scraped half a step after its start."""
        return range(int(self.started) + self.step // 2, int(self.now), self.step)

    def label_namespaces(self, labels):
        """The keys are under `podfit.io/`."""
        metadata = {"labels": {f"podfit.io/{key}": value for key, value in labels.items()}}
        for name in self.namespaces:
            self.kube.patch(f"/api/v1/namespaces/{name}", {"metadata": metadata})

    def _start(self):
        for name, (cores, gib) in self.nodes.items():
            self.kube.add_node(node(name, str(cores), f"{gib}Gi"))
        for name in self.namespaces:
            self.kube.try_create(_manifest("v1", "Namespace", name))
            self.kube.try_create(_manifest("v1", "ServiceAccount", "default"), name)
        # DaemonSets go first, while every node still has room for them.
        daemons = [each for each in self.services if each.kind == "DaemonSet"]
        for group in (daemons, [each for each in self.services if each not in daemons]):
            for service in group:
                for manifest in _manifests(service):
                    self.kube.create(manifest, service.namespace)
            for service in group:
                self._run(service)
        self.enter_context(self.prometheus)
        self._scrape(self.sample_times)
        stopping = threading.Event()
        thread = threading.Thread(target=self._keep_scraping, args=(stopping,))
        thread.start()
        self.callback(thread.join)
        self.callback(stopping.set)

    def _run(self, service):
        path = f"/api/v1/namespaces/{service.namespace}/pods"

        def placed():
            pods = self.kube.get(path, labelSelector=f"app={service.name}")["items"]
            count = sum("nodeName" in each["spec"] for each in pods)
            assert count == service.replicas, f"only {count} pods of {service.name} have a node"
            return pods

        def number(pod):
            if service.kind == "DaemonSet":
                return list(self.nodes).index(pod["spec"]["nodeName"])
            return int(pod["metadata"]["labels"].get("apps.kubernetes.io/pod-index", 0))

        def ready(pod):
            status = status_of(pod, self.started, ready=self.started)
            return self.kube.patch(f"{path}/{pod['metadata']['name']}/status", {"status": status})

        pods = sorted(eventually(placed, seconds=120, pause=0.2), key=number)
        self._pods[service.namespace, service.name] = list(map(ready, pods))

    def _keep_scraping(self, stopping):
        for at in itertools.count(self.sample_times[-1] + self.step, self.step):
            if stopping.wait(at - time.time()):
                return
            self._scrape([at])

    def _scrape(self, times):
        for service in self.services:
            replicas = itertools.product(enumerate(self.pods(service)), service.containers)
            series = (
                self._series(pod, spec["name"], times, [use(at, number) for at in times])
                for (number, pod), (spec, use) in replicas
            )
            self.prometheus.add(itertools.chain.from_iterable(series))

    def _series(self, pod, container, times, uses):
        """cAdvisor's counter of CPU, and its working set."""
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        labels = {"namespace": namespace, "pod": name, "container": container}
        key, counter = tuple(labels.values()), []
        seconds = self._cpu_seconds.get(key, 0)
        for at, (millicores, _) in zip(times, uses, strict=True):
            seconds += millicores / 1000 * min(self.step, at - self.started)
            counter.append((at, seconds))
        self._cpu_seconds[key] = seconds
        memory = [(at, round(mib * 2**20)) for at, (_, mib) in zip(times, uses, strict=True)]
        labels["node"] = pod["spec"]["nodeName"]
        yield "container_cpu_usage_seconds_total", labels, counter
        yield "container_memory_working_set_bytes", labels, memory


def _manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _manifests(service):
    for volume in service.volumes:
        if claim := volume.get("persistentVolumeClaim"):
            yield from _bound_claim(service.namespace, claim["claimName"])
    selected = {"app": service.name}
    labels = selected | (service.labels or {})
    pod = {"containers": [spec for spec, _ in service.containers], "volumes": list(service.volumes)}
    spec = {
        "selector": {"matchLabels": selected},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    if service.kind != "DaemonSet":
        spec["replicas"] = service.replicas
    if service.kind == "StatefulSet":
        spec |= {"serviceName": service.name, "podManagementPolicy": "Parallel"}
    workload = _manifest("apps/v1", service.kind, service.name, spec=spec)
    workload["metadata"]["labels"] = labels
    yield workload
    if service.hpa_percent:
        target = {"type": "Utilization", "averageUtilization": service.hpa_percent}
        scaling = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": service.kind, "name": service.name},
            "minReplicas": service.replicas,
            "maxReplicas": service.max_replicas,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        }
        yield _manifest("autoscaling/v2", "HorizontalPodAutoscaler", service.name, spec=scaling)


def _bound_claim(namespace, name):
    """The scheduler waits for a claim to be bound, and no controller here would do that."""
    volume, size, modes = f"{namespace}-{name}", {"storage": "1Gi"}, ["ReadWriteMany"]
    offer = {"capacity": size, "accessModes": modes, "hostPath": {"path": "/made-up"}}
    yield _manifest("v1", "PersistentVolume", volume, spec=offer)
    wish = {"resources": {"requests": size}, "accessModes": modes, "volumeName": volume}
    claim = _manifest("v1", "PersistentVolumeClaim", name, spec=wish)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    yield claim
