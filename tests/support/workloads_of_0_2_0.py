"""How 0.2.0 named workloads. Its histories, roll-outs and rules go by these names."""

import re
from typing import NamedTuple

from policies.core.model.pod import Json, Pod

# `generateName` ends a name with five of these characters, and a CronWorkflow with the Unix time.
_RUN_SUFFIX = re.compile(r"(?:-?[bcdfghjklmnpqrstvwxz2456789]{5}|-[0-9]{10})$")
# A CronJob names its Jobs by the minute since 1970. Dates such as 20260131 are below this range.
_CRON_SUFFIX = re.compile(r"-(?:2[5-9]|[3-9][0-9])[0-9]{6}$")
_ARGO_NODE_HASH = re.compile(r"-[0-9]+$")
# By the kind that manages a ReplicaSet, the label with the hash that ends the ReplicaSet's name.
_HASH_LABELS = {"Rollout": "rollouts-pod-template-hash", "Deployment": "pod-template-hash"}


class Workload(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def workload_of(pod: Pod) -> Workload:
    """Goes by the pod alone, so it gives one answer before and after the pod is created."""
    return _tekton_task(pod) or _argo_template(pod) or _gitlab_job(pod) or _owner_or_self(pod)


def controller_of(pod: Pod) -> Workload | None:
    """The object that directly manages the pod. A static pod's Node does not count."""
    references: list[Json] = pod.metadata.get("ownerReferences") or []
    for owner in references:
        if owner.get("controller") and owner.get("kind") != "Node":
            return Workload(str(owner.get("kind")), str(owner.get("name")))
    return None


def _tekton_task(pod: Pod) -> Workload | None:
    def label(name: str) -> str:
        return pod.labels.get(f"tekton.dev/{name}", "")

    def lasting(name: str, run: str) -> str:
        # A Task or Pipeline that is written inside its run is labelled with the run's name.
        return _without_run_suffix(run) if name in ("", run) else name

    if not label("taskRun"):
        return None
    if step := label("pipelineTask"):
        return Workload("Task", f"{lasting(label('pipeline'), label('pipelineRun'))}.{step}")
    return Workload("Task", lasting(label("task") or label("clusterTask"), label("taskRun")))


def _argo_template(pod: Pod) -> Workload | None:
    def label(name: str) -> str:
        return pod.labels.get(f"workflows.argoproj.io/{name}", "")

    if not (run := label("workflow")):
        return None
    workflow = (
        label("workflow-template") or label("cluster-workflow-template") or _without_run_suffix(run)
    )
    # Argo names a pod WORKFLOW-TEMPLATE-HASH, or just WORKFLOW if it has only one.
    name = _ARGO_NODE_HASH.sub("", str(pod.metadata.get("name") or ""))
    template = name.removeprefix(f"{run}-") if name.startswith(f"{run}-") else ""
    return Workload("Workflow", f"{workflow}.{template}" if template else workflow)


def _gitlab_job(pod: Pod) -> Workload | None:
    project = pod.annotations.get("project.runner.gitlab.com/id")
    job = pod.annotations.get("job.runner.gitlab.com/name")
    return Workload("GitLabJob", f"{project}.{job}") if project and job else None


def _owner_or_self(pod: Pod) -> Workload:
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


def _without_run_suffix(name: str) -> str:
    return _RUN_SUFFIX.sub("", name) or name
