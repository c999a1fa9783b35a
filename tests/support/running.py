"""A cluster of running pods on a fake clock, for the resize job's real passes and writes."""

import copy
import time
from unittest.mock import Mock

from policies import parse_quantity
from policies.core.engine.review import Engine
from policies.core.model.capacity import Capacity
from policies.core.model.parsing import read_pod
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod, sizes
from tests.support.lifetimes import labelled, on_node, owned_by, stamp, status_of
from tests.support.offline import admit, registry, surroundings
from webhook.cluster.api import ApiError
from webhook.controller.resize.passes import Passes
from webhook.controller.resize.writes import Resizer
from webhook.running.moves import PresentUse
from webhook.running.pacing import Times
from webhook.running.pods import read_running_pod

RIGHT_SIZE = {"right-size": "true"}


def service(name="web", *containers, **spec):
    manifest = pod(*containers or [container("app", "1/4", "1Gi/4Gi")], **spec)
    owned = owned_by(manifest, "ReplicaSet", f"{name}-5d8f7")
    return labelled(owned, {"pod-template-hash": "5d8f7", "app": name})


def using(cpu, memory, resident=None):
    return PresentUse(*(each and parse_quantity(each) for each in (cpu, memory, resident)))


def report_sizes(manifest):
    """As a kubelet does that has carried out a resize."""
    status = manifest["status"]
    status["conditions"] = [c for c in status["conditions"] if "Resize" not in c["type"]]
    for each, spec in zip(status["containerStatuses"], manifest["spec"]["containers"], strict=True):
        each["resources"] = copy.deepcopy(spec["resources"])


class FakeCluster:
    """The job's World and PodWriter, with an API server and a kubelet behind them."""

    def __init__(self, *objects, labels=RIGHT_SIZE, dry_run=False):
        self.clock, self.engine, self.dry_run = time.time(), Engine(registry()), dry_run
        self.pods, self.uses, self.events = {}, {}, Mock()
        self.node = Capacity(parse_quantity("1000"), parse_quantity("1000Gi"))
        # The reason with which the kubelet turns resizes down, if it does.
        self.kubelet_says = None
        # Each as its time, and the pod before and after.
        self.resizes = []
        self._revision, self._summaries = 0, {}
        self.configure(labels, *objects)
        self.restart()

    def configure(self, labels, *objects):
        self.labels, self.objects = labels, objects
        self._around = surroundings(labels, *objects)
        self._revision += 1

    def restart(self):
        self.passes = Passes(
            self, Resizer(self, self.events, Times()), Times(), dry_run=self.dry_run
        )

    def start(self, manifest, replicas=1, *, namespace="team", age=3600, use=("50m", "100Mi")):
        """Returns the names of the new pods."""
        names = [f"pod-{len(self.pods) + index}" for index in range(replicas)]
        for name in names:
            stored, since = copy.deepcopy(on_node(manifest)), self.clock - age
            stored["metadata"] |= {"name": name, "uid": name, "namespace": namespace}
            stored["metadata"] |= {"resourceVersion": "1", "creationTimestamp": stamp(since)}
            stored["status"] = status_of(stored, since, ready=since)
            report_sizes(stored)
            self.pods[name], self.uses[name] = stored, using(*use) if use else None
        return names

    def admitted(self, manifest):
        return admit(manifest, self.labels, *self.objects).pod

    def edit(self, name):
        """The pod, to be changed in place."""
        stored = self.pods[name] = copy.deepcopy(self.pods[name])
        stored["metadata"]["resourceVersion"] = str(int(stored["metadata"]["resourceVersion"]) + 1)
        return stored

    def cache(self):
        for name, stored in self.pods.items():
            if self._summaries.get(name, [None])[0] is not stored:
                self._summaries[name] = stored, read_running_pod(StoredPod(stored))
        return [self._summaries[name][1] for name in self.pods]

    def run(self, seconds=30, step=15):
        for _ in range(seconds // step):
            self.passes.run(self.cache())
            self.be_the_kubelet()
            self.clock += step

    def be_the_kubelet(self):
        for name, stored in self.pods.items():
            reported = [each["resources"] for each in stored["status"]["containerStatuses"]]
            is_new = reported != [each["resources"] for each in stored["spec"]["containers"]]
            is_pending = StoredPod(stored).is_being_resized
            if is_new and self.kubelet_says and not is_pending:
                pending = {"type": "PodResizePending", "status": "True", "message": "no room"}
                pending["reason"] = self.kubelet_says
                self.edit(name)["status"]["conditions"].append(pending)
            elif (is_new or is_pending) and not (is_new and self.kubelet_says):
                report_sizes(self.edit(name))

    def requests(self, name):
        return tuple(sizes(self.pods[name], each)[0].split("/")[0] for each in ("cpu", "memory"))

    def told(self, reason):
        return [c.args[4] for c in self.events.on_workload.call_args_list if c.args[3] == reason]

    def now(self):
        return self.clock

    def around(self, _running):
        return self._around

    def revision(self, _namespace):
        return self._revision

    def allocatable(self, _node):
        return self.node

    def use(self, running):
        return {"app": use} if (use := self.uses[running.name]) else {}

    def pause(self):
        pass

    def resize(self, ref, version, spec):
        before, stored = self.pods[ref.name], self._writable(ref, version)
        by_name = {each["name"]: each for each in stored["spec"]["containers"]}
        for each in spec["containers"]:
            assert set(each["resources"]) == {"requests"}
            by_name[each["name"]]["resources"]["requests"] |= each["resources"]["requests"]
        assert read_pod(stored).qos_class == read_pod(before).qos_class
        self.resizes.append((self.clock, before, stored))
        return stored

    def set_metadata(self, ref, version, metadata):
        stored = self._writable(ref, version)
        merged = stored["metadata"].get("annotations", {}) | metadata["annotations"]
        stored["metadata"]["annotations"] = {key: text for key, text in merged.items() if text}
        return stored

    def _writable(self, ref, version):
        if self.pods[ref.name]["metadata"]["resourceVersion"] != version:
            raise ApiError("the object has been modified", 409)
        return self.edit(ref.name)
