"""Kubernetes' own controllers, those that work like them, and pods that have none."""

import re

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload, controller_of
from policies.core.systems.system import RANDOM, System, literal

# A CronJob names its Jobs by the minute since 1970. Dates such as 20260131 are below this range.
_CRON_SUFFIX = re.compile(r"-(?:2[5-9]|[3-9][0-9])[0-9]{6}$")
# By the kind that manages a ReplicaSet, the label with the hash that ends the ReplicaSet's name.
_HASH_LABELS = {"Rollout": "rollouts-pod-template-hash", "Deployment": "pod-template-hash"}
# By the workload's kind, what follows its name in the names of its pods.
_POD_SUFFIXES = {
    **dict.fromkeys(_HASH_LABELS, f"-{RANDOM}{{6,10}}-{RANDOM}{{5}}"),
    "DaemonSet": f"-{RANDOM}{{5}}",
    "StatefulSet": "-[0-9]+",
}


class Kubernetes(System):
    # It knows every pod, so it comes last.
    order = 100

    def workload(self, pod: Pod) -> Workload:
        if (owner := controller_of(pod)) is None:
            prefix = str(pod.metadata.get("generateName") or "").rstrip("-.")
            return Workload("Pod", prefix or str(pod.metadata.get("name") or ""))
        if owner.kind == "ReplicaSet":
            for kind, label in _HASH_LABELS.items():
                if label in pod.labels and owner.name.endswith(suffix := f"-{pod.labels[label]}"):
                    return Workload(kind, owner.name.removesuffix(suffix))
        if owner.kind == "Job" and _CRON_SUFFIX.search(owner.name):
            return Workload("CronJob", _CRON_SUFFIX.sub("", owner.name))
        if config := pod.annotations.get("openshift.io/deployment-config.name"):
            return Workload("DeploymentConfig", config)
        return owner

    def past_pods(self, workload: Workload) -> str | None:
        suffix = _POD_SUFFIXES.get(workload.kind)
        return suffix and literal(workload.name) + suffix
