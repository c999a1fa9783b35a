"""Offer, place, measure late, repeat: one node and an endless queue of opportunistic pods."""

import math
import random
from dataclasses import dataclass
from itertools import count

import pytest

from policies.core.model.capacity import NOTHING, Capacity
from tests.support.snapshots import DEFAULT_RULES, load, machine, placed
from webhook.controller.spare.decision import decide
from webhook.controller.spare.reclaim import EvictedPod, shortfall, victims
from webhook.controller.spare.snapshot import ClusterState
from webhook.measuring.metrics_api import NodeSample

SIZE = load(32, 65536)
PASS_SECONDS = 15
SEEDS = range(10)


@dataclass
class Job:
    name: str
    held: Capacity
    use: Capacity
    bound_at: float
    runs_from: float
    leaves_by: float = math.inf


class World:
    def __init__(self, seed, appetite, *, tells_start_times=True):
        self.random = random.Random(seed)
        self.appetite, self.tells_start_times = appetite, tells_start_times
        self.lag = self.random.randint(1, 3)
        self.now, self.node, self.histories = 0, machine(SIZE), {}
        self.jobs, self.samples, self.names = [], [], map(str, count())
        self.next_job = self._new_request()

    def run(self, passes, regular_cores):
        """Returns the CPU use at each pass, as a share, and the numbers of writes and evictions."""
        self.writes = self.evictions = 0
        shares = []
        for _ in range(passes):
            self.now += PASS_SECONDS
            self.jobs = [job for job in self.jobs if job.leaves_by > self.now]
            noise = self.random.uniform(-0.4, 0.4)
            use = load(regular_cores + noise, 8192) + self._use_of_jobs(self.now)
            shares.append(use.cpu / SIZE.cpu)
            self._measure(use)
            self._control()
            self._schedule()
        return shares, self.writes, self.evictions

    def _use_of_jobs(self, at):
        return Capacity.total(job.use for job in self.jobs if job.runs_from <= at)

    def _measure(self, use):
        # Every other pass reads the same sample again.
        repeated = self.samples and self.now % (2 * PASS_SECONDS)
        self.samples.append(
            self.samples[-1] if repeated else NodeSample(self.now, PASS_SECONDS, use)
        )

    def _control(self):
        late = self.samples[-self.lag - 1 : -self.lag]
        pods = [self._as_seen(job) for job in self.jobs]
        snapshot = ClusterState(self.now, [self.node], pods, {"node": late[0]} if late else {})
        decision = decide(snapshot, DEFAULT_RULES, self.histories)
        self.histories = decision.histories
        for reclaim in decision.reclaims:
            self._evict(reclaim)
        for offer in decision.offers:
            assert SIZE.covers(offer.amount)
            assert offer.amount.covers(decision.held)
            self.node = self.node._replace(offered=offer.amount)
            self.writes += 1

    def _as_seen(self, job):
        running_since = job.runs_from if job.runs_from <= self.now else math.inf
        return placed(
            job.name,
            job.held,
            started_at=job.bound_at,
            running_since=running_since if self.tells_start_times else -math.inf,
            leaves_by=None if job.leaves_by == math.inf else job.leaves_by,
        )

    def _evict(self, reclaim):
        jobs = {job.name: job for job in self.jobs}
        measured = {name: job.use for name, job in jobs.items()}
        evicted_pods = dict(self.histories["node"].evicted_pods)
        for pod in victims(shortfall(reclaim, measured), reclaim.candidates, measured):
            jobs[pod.ref.name].leaves_by = self.now + self.random.choice([1, 30, 120])
            evicted_pods[pod.ref.uid] = EvictedPod(measured[pod.ref.uid])
            self.evictions += 1
        self.histories["node"] = self.histories["node"]._replace(evicted_pods=evicted_pods)

    def _schedule(self):
        room = (self.node.offered or NOTHING) - Capacity.total(job.held for job in self.jobs)
        while room.covers(held := self.next_job):
            use = Capacity(round(held.cpu * self.random.uniform(*self.appetite)), held.memory // 2)
            runs_from = self.now + self.random.uniform(1, 60)
            self.jobs.append(Job(next(self.names), held, use, self.now, runs_from))
            room, self.next_job = room - held, self._new_request()

    def _new_request(self):
        return load(self.random.choice([0.25, 0.5, 1]), self.random.choice([256, 512, 1024]))


@pytest.mark.parametrize("seed", SEEDS)
def test_use_rises_to_the_threshold_and_the_offer_comes_to_rest(seed):
    world = World(seed, appetite=(0.6, 1.1))

    filling, _, evictions = world.run(60, regular_cores=8)
    settled, writes, later_evictions = world.run(140, regular_cores=8)

    assert max(filling + settled) < 0.8
    assert min(settled) > 0.65
    assert evictions + later_evictions == 0
    assert writes <= 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("appetite", "later_cores"), [((0.6, 1.1), 18), ((1.5, 2), 8)])
def test_an_overload_is_corrected_once_and_not_overcorrected(seed, appetite, later_cores):
    world = World(seed, appetite)

    before, _, early_evictions = world.run(40, regular_cores=8)
    during, _, evictions = world.run(60, later_cores)
    after, writes, later_evictions = world.run(100, later_cores)

    assert max(before + during) > 1
    assert early_evictions + evictions > 0
    assert min(during + after) > 0.8
    assert max(after) < 0.92
    assert later_evictions <= 1
    assert writes <= 2


def test_the_loop_runs_away_if_unmeasured_pods_are_not_counted():
    world = World(0, appetite=(0.6, 1.1), tells_start_times=False)

    shares, _, evictions = world.run(60, regular_cores=8)

    assert max(shares) > 1
    assert evictions > 0
