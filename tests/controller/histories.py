"""A namespace in which the controller learns, for the tests of both its sources."""

import contextlib
import time

from policies.right_size.naming import history_name
from tests.controller.cluster import sized_namespace
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.support.builders import container, pod, sizes
from tests.support.usage import oom_killed, status_with

CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/usagehistories.podfit.io"
QUICKLY = ("--interval=200ms", "--lease-duration=6s")


@contextlib.contextmanager
def learning_release(plane, directory, **controller):
    """The chart with learning on and its webhook running. It leaves no history behind."""
    kube, values = plane.kube, {"controller": {"learn": {"enabled": True}, **controller}}
    with Release(plane, directory, values) as release:
        eventually(lambda: kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
        release.start()
        yield release
    assert kube.request("GET", CRD).ok, "uninstalling must not delete the histories"
    kube.delete(CRD)
    eventually(lambda: not kube.request("GET", CRD).ok, seconds=120)


def job(name="report", memory="1Gi/2Gi"):
    manifest = pod(container("app", "1", memory), restartPolicy="Never")
    return manifest | {"metadata": {"generateName": f"{name}-"}}


class Team:
    def __init__(self, kube, **labels):
        self.kube = kube
        self.namespace = sized_namespace(kube, {"profile": "ci", **labels}, job())
        self.path = f"/apis/podfit.io/v1/namespaces/{self.namespace}/usagehistories"

    def create(self, manifest):
        return self.kube.create(manifest, self.namespace).body

    def report(self, stored, *states, **fields):
        status = status_with(stored, *states, **fields)
        self.kube.patch(f"{self.kube.path(stored)}/status", {"status": status})

    def histories(self):
        """Each history's spec, by workload."""
        specs = (each["spec"] for each in self.kube.get(self.path)["items"])
        return {spec.get("workload"): spec for spec in specs}

    def events(self, reason):
        path = f"/api/v1/namespaces/{self.namespace}/events"
        return [each for each in self.kube.get(path)["items"] if each["reason"] == reason]

    def wait_for(self, workload, **expected):
        def arrived():
            spec = self.histories().get(workload)
            assert spec
            assert expected.items() <= spec.items()
            return spec

        return eventually(arrived)

    def settle(self):
        """Returns once the controller has dealt with the runs that have ended in the namespace."""
        stored = self.create(job(name := f"marker{time.monotonic_ns()}"))
        self.report(stored, oom_killed(ago(1), ago(0)))
        self.wait_for(f"Pod/{name}")
        self.kube.delete(f"{self.path}/{history_name(f'Pod/{name}')}")

    def next_pod(self, manifest):
        return self.kube.create(manifest, self.namespace, dry_run=True)

    def wait_until_sized(self, manifest, memory):
        def sized():
            reply = self.next_pod(manifest)
            assert sizes(reply.body, "memory") == memory
            return reply

        return eventually(sized)


def ago(seconds):
    return int(time.time()) - seconds
