"""Days of resizing with a troubled API server, a stale cache and a controller that dies."""

import contextlib
from collections import defaultdict
from itertools import pairwise
from random import Random

import pytest

from policies.core.model.parsing import read_pod
from policies.core.stored.pod import StoredPod
from tests.support.builders import container
from tests.support.running import RIGHT_SIZE, FakeCluster, service, using
from tests.support.usage import history_of
from webhook.cluster.api import ApiError

HOUR, DAY = 3600, 86400
WORKLOADS = {
    "web": (service("web"), 10),
    "tight": (service("tight", container("app", "1/1", "900Mi/1Gi")), 3),
    "guaranteed": (service("guaranteed", container("app", "1/1", "1Gi/1Gi")), 2),
}
LABELS = RIGHT_SIZE | {"keep-guaranteed": "false"}


class KilledError(Exception):
    pass


class TroubledCluster(FakeCluster):
    def __init__(self, random):
        super().__init__(labels=LABELS)
        self.random, self.trouble, self.written = random, 0.2, {}
        self.learn()
        for manifest, replicas in WORKLOADS.values():
            for _ in range(replicas):
                (name,) = self.start(random.choice([manifest, self.admitted(manifest)]))
                self.written[name] = read_pod(manifest)

    def learn(self, labels=LABELS):
        use = {"app": (self.random.randrange(60, 900), self.random.randrange(120, 900))}
        self.configure(labels, *(history_of(manifest, use) for manifest, _ in WORKLOADS.values()))

    def resize(self, *arguments):
        return self._troubled(super().resize, arguments)

    def set_metadata(self, *arguments):
        return self._troubled(super().set_metadata, arguments)

    def _troubled(self, write, arguments):
        if self.random.random() >= self.trouble:
            return write(*arguments)
        error = self.random.choice([KilledError(), ApiError("lost"), ApiError("no", 403)])
        if getattr(error, "status", None) != 403 and self.random.random() < 0.5:
            write(*arguments)
        raise error

    def live(self, steps):
        random, seen = self.random, self.cache()
        for _ in range(steps):
            seen = seen if random.random() < self.trouble else self.cache()
            try:
                with contextlib.suppress(ApiError):
                    self.passes.run(seen)
            except KilledError:
                self.restart()
                seen = self.cache()
            if random.random() < 0.05:
                is_full = random.random() < self.trouble
                self.kubelet_says = random.choice(["Deferred", "Infeasible"]) if is_full else None
            self.be_the_kubelet()
            self.clock += random.choice([5, 15, 60, 300, 900, 3000])
            yield

    def check_records(self, since):
        for name, stored in self.pods.items():
            if since.get(name) is not stored:
                written = StoredPod(stored).written.by_name["app"]
                assert written[:4] == self.written[name].by_name["app"][:4]
                assert not StoredPod(stored).believed.taken_over
                assert len(StoredPod(stored).pod.annotations.get("podfit.io/changes", "")) < 2500


def begun(cluster):
    """By direction, the time, pod and workload of each resize that was not a taking back."""
    found = defaultdict(list)
    for at, before, after in cluster.resizes:
        resize, now = StoredPod(before).believed.record.resizes.open, read_pod(after)
        if all(now.amount(each.field) == each.new for each in resize.changes):
            assert all((c.new < c.old) == (resize.direction == "cut") for c in resize.changes) or (
                resize.direction == "restore"
            )
            found[resize.direction].append((at, now.metadata["name"], now.labels["app"]))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_whatever_goes_wrong_the_limits_hold_and_the_way_back_is_known(seed):
    cluster, checked = TroubledCluster(random := Random(seed)), {}

    for _ in cluster.live(300):
        cluster.check_records(checked)
        checked = dict(cluster.pods)
        if random.random() < 0.01:
            cluster.learn()
        if random.random() < 0.1:
            name, busy = random.choice(list(cluster.pods)), random.random() < 0.2
            cluster.uses[name] = using("1500m", "1000Mi") if busy else using("50m", "100Mi")

    moves = begun(cluster)
    assert len(moves["cut"]) > 5
    assert len(moves["raise"]) > 5
    for name in cluster.pods:
        cuts, raises = ([at for at, its, _ in moves[d] if its == name] for d in ("cut", "raise"))
        assert all(later - earlier >= DAY for earlier, later in pairwise(cuts))
        assert not any(0 <= cut - raised < HOUR for cut in cuts for raised in raises)
    for workload, (_, replicas) in WORKLOADS.items():
        cuts = [at for at, _, its in moves["cut"] if its == workload]
        most = max(replicas // 5, 1)
        assert all(b - a >= 600 for a, b in zip(cuts, cuts[most:], strict=False))

    cluster.trouble, cluster.kubelet_says = 0, None
    list(cluster.live(200))
    settled = len(cluster.resizes)
    list(cluster.live(150))
    assert len(cluster.resizes) == settled, "with steady use, sizes come to rest"

    cluster.learn({"mode": "off"})
    list(cluster.live(20))
    for name, stored in cluster.pods.items():
        if cluster.written[name].qos_class == "Burstable":
            assert read_pod(stored).containers[0][:4] == cluster.written[name].containers[0][:4]
