"""Installs podfit in a made-up cluster, and asks its webhook for each pod's replacement."""

import contextlib
from typing import NamedTuple

from policies import CPU, MEMORY, parse_quantity
from policies.right_size.learned import NO_HISTORY
from policies.right_size.stored import UNITS
from tests.controller.cluster import running_controller
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.support.builders import record_of


class Sized(NamedTuple):
    """One resource of one container in one pod. CPU is in millicores, and memory in MiB."""

    container: str
    resource: str
    written: float
    request: float
    # The reason in the pod's record.
    why: str
    uses: list[float]


@contextlib.contextmanager
def learned(plane, cluster):
    """Yields once every service has a history. Only learning and `right-size` are turned on."""
    controller = {"learn": {"enabled": True}, "prometheus": {"url": cluster.prometheus.url}}

    def has_read_all():
        process.check_running()
        histories = plane.kube.get("/apis/podfit.io/v1/usagehistories")["items"]
        count = sum("readUntil" in each["spec"] for each in histories)
        assert count == len(cluster.services), f"{count} histories:\n{process.output()[-3000:]}"
        return True

    with Release(plane, plane.directory, {"controller": controller}) as release:
        release.start()
        cluster.label_namespaces({"mode": "enforce", "right-size": "true"})
        with running_controller(release) as running:
            process = running.process
            release.mark_ready()
            eventually(has_read_all, seconds=600, pause=1)
            yield


def sizes_of(cluster, service):
    """For each replica, what the webhook gives to the pod that would replace it."""
    found = []
    for number, pod in enumerate(cluster.pods(service)):
        replacement = eventually(lambda pod=pod: _replacement(cluster.kube, pod))
        specs = zip(pod["spec"]["containers"], replacement["spec"]["containers"], strict=True)
        for (old, new), (_, use) in zip(specs, service.containers, strict=True):
            uses = zip(*(use(at, number) for at in cluster.sample_times), strict=True)
            for resource, used in zip((CPU, MEMORY), uses, strict=True):
                requests = (_request(each, resource) for each in (old, new))
                why = _reason(record_of(replacement), old["name"], resource)
                found.append(Sized(old["name"], resource, *requests, why, list(used)))
    return found


def _replacement(kube, pod):
    keys = ("namespace", "generateName", "labels", "ownerReferences")
    metadata = {key: pod["metadata"][key] for key in keys}
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    admitted = kube.create(manifest, dry_run=True).body
    assert record_of(admitted), "the API server does not send pods to the webhook"
    assert NO_HISTORY.problem not in str(record_of(admitted)), "the webhook lacks a history"
    return admitted


def _request(container, resource):
    return (
        parse_quantity(container["resources"].get("requests", {}).get(resource, 0))
        / UNITS[resource]
    )


def _reason(record, container, resource):
    return "; ".join(
        each["why"]
        for each in (*record["changes"], *record.get("withheld", ()))
        if each.get("container", container) == container
        and each.get("field", resource).endswith(resource)
    )
