import pytest

from policies.core.model.parsing import read_pod
from policies.core.systems import workload_of
from tests.support.builders import container, pod


def owned(kind, name, /, **metadata):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}], **metadata}


def tekton(**labels):
    return {"labels": {f"tekton.dev/{key}": value for key, value in labels.items()}}


def argo(name, run, **labels):
    labels = {"workflow": run} | {key.replace("_", "-"): value for key, value in labels.items()}
    return {"name": name, "labels": {f"workflows.argoproj.io/{k}": v for k, v in labels.items()}}


GITLAB = {"project.runner.gitlab.com/id": "42", "job.runner.gitlab.com/name": "unit tests"}


@pytest.mark.parametrize(
    ("metadata", "workload"),
    [
        (owned("ReplicaSet", "web-5d9c", labels={"pod-template-hash": "5d9c"}), "Deployment/web"),
        (
            owned("ReplicaSet", "web-5d9c", labels={"rollouts-pod-template-hash": "5d9c"}),
            "Rollout/web",
        ),
        (owned("ReplicaSet", "web"), "ReplicaSet/web"),
        (owned("ReplicaSet", "web", labels={"pod-template-hash": "5d9c"}), "ReplicaSet/web"),
        (owned("Job", "report-29971234"), "CronJob/report"),
        (owned("Job", "report-20260131"), "Job/report-20260131"),
        (owned("StatefulSet", "db", name="db-2"), "StatefulSet/db"),
        (owned("KafkaCluster", "events"), "KafkaCluster/events"),
        (owned("Node", "worker-1", name="etcd"), "Pod/etcd"),
        (tekton(taskRun="build-x7k2p", task="build"), "Task/build"),
        (tekton(taskRun="lint-x7k2p"), "Task/lint"),
        (tekton(taskRun="lint-x7k2p", task="lint-x7k2p"), "Task/lint"),
        (
            tekton(
                taskRun="r-test", pipeline="ci", pipelineRun="r", pipelineTask="test", task="go"
            ),
            "Task/ci.test",
        ),
        (
            tekton(taskRun="r", pipeline="ci-x7k2p", pipelineRun="ci-x7k2p", pipelineTask="test"),
            "Task/ci.test",
        ),
        (argo("etl-x7k2p-load-123", "etl-x7k2p", workflow_template="etl"), "Workflow/etl.load"),
        (argo("etl-1766707200-load-123", "etl-1766707200"), "Workflow/etl.load"),
        (argo("hello-x7k2p", "hello-x7k2p"), "Workflow/hello"),
        ({"name": "runner-abc-0", "annotations": GITLAB}, "GitLabJob/42.unit tests"),
        ({"name": "debug"}, "Pod/debug"),
        ({"generateName": "probe-"}, "Pod/probe"),
        ({"generateName": "probe-", "name": "probe-x7k2p"}, "Pod/probe"),
    ],
)
def test_a_pod_belongs_to_what_outlasts_its_runs_and_replicas(metadata, workload):
    manifest = pod(container("app")) | {"metadata": metadata}

    assert str(workload_of(read_pod(manifest))) == workload
