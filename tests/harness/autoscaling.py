"""The real HPA controller, over pods that no kubelet runs and that share a load."""

import re
import time
from datetime import UTC, datetime

from tests.controller.metrics_api import ROOT, MetricsApi
from tests.harness.processes import eventually
from tests.harness.rollouts import ready_pods


class Autoscaling(MetricsApi):
    """A context manager. It stands in for metrics-server, so a cluster can have only one.

    The pods of a namespace that has a load are reported as Ready. Their container is `app`.
    """

    def __init__(self, plane, directory):
        super().__init__(plane.kube, directory)
        self._plane, self._loads = plane, {}

    def __enter__(self):
        super().__enter__()
        controller = self._plane.start_client(
            "kube-controller-manager",
            "--controllers=horizontalpodautoscaling",
            "--horizontal-pod-autoscaler-sync-period=300ms",
            "--horizontal-pod-autoscaler-downscale-stabilization=0s",
        )
        self.callback(controller.kill)
        return self

    def set_load(self, namespace, millicores):
        """From now on, the namespace's pods use this much CPU together, in equal parts."""
        self._loads[namespace] = millicores

    def settled_replicas(self, namespace, name="web"):
        """Waits until the HPA has seen the load on all its pods, and wants no other number."""
        path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/{name}"

        def settled():
            status = self._kube.get(path)["status"]
            (metric,) = status.get("currentMetrics") or [{}]
            seen = metric.get("resource", {}).get("current", {}).get("averageValue")
            replicas = status["desiredReplicas"]
            assert replicas == status.get("currentReplicas")
            return seen == _spelt(self._loads[namespace] // replicas) and replicas

        def lasting():
            # For a moment the HPA may count new pods as idle, as it has not seen them Ready.
            first = settled()
            time.sleep(1)
            return first == settled() and first

        return eventually(lasting, seconds=90)

    def _answer(self, path):
        match = re.fullmatch(f"{ROOT}/namespaces/(.+)/pods", path)
        if not match or match[1] not in self._loads:
            return super()._answer(path)
        pods = ready_pods(self._kube, match[1])
        usage = {"cpu": _spelt(self._loads[match[1]] // (len(pods) or 1)), "memory": "1Mi"}
        sample = {
            "timestamp": datetime.now(UTC).isoformat(),
            "window": "15s",
            "containers": [{"name": "app", "usage": usage}],
        }
        items = [sample | {"metadata": each["metadata"]} for each in pods]
        kind = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetricsList"}
        return 200, kind | {"items": items}


def _spelt(millicores):
    """As the API server spells it."""
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
