import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.core.model.capacity import NOTHING, Capacity
from tests.support.snapshots import load, machine, placed
from webhook.controller.spare.decision import decide
from webhook.controller.spare.offer import Thresholds
from webhook.controller.spare.reclaim import EvictedPod, shortfall, victims
from webhook.controller.spare.snapshot import ClusterState
from webhook.measuring.metrics_api import NodeSample

# The node and thresholds of Hadoop YARN's tests of over-allocation.
SIZE = load(4, 2048)
RULES = Thresholds(Fraction(3, 4), Fraction(3, 4), Fraction(1))
NOW = 1000
WINDOW = 15
BATCH = placed("batch", load(1, 256))


def decided(use, *pods, offered=None, age=0, rules=RULES, selected=True):
    samples = {} if use is None else {"node": NodeSample(NOW - age, WINDOW, use)}
    node = machine(SIZE, offered, selected=selected)
    return decide(ClusterState(NOW, [node], pods, samples), rules, {})


def written(decision):
    return [offer.amount for offer in decision.offers]


@pytest.mark.parametrize(
    ("use", "pods", "offer"),
    [
        (load(1, 512), [], load(2, 1024)),
        (load(3.5, 512), [], NOTHING),
        (load(3, 512), [], NOTHING),
        (load(1, 1536), [], NOTHING),
        (load(1, 511.5), [], load(2, 1024)),
        (load(1, 512), [placed("web", requests=SIZE)], load(2, 1024)),
        (load(1, 512), [BATCH], load(3, 1280)),
        (load(3.5, 512), [BATCH], load(1, 256)),
        (load(1, 512), [placed("idle", load(3, 1536))], SIZE),
        (load(1, 512), [BATCH._replace(running_since=math.inf)], load(2, 1024)),
        (load(1, 512), [BATCH._replace(running_since=NOW - WINDOW + 1)], load(2, 1024)),
        (load(1, 512), [BATCH._replace(running_since=NOW - WINDOW)], load(3, 1280)),
        (load(1, 512), [placed("new", requests=load(1.5, 24), started_at=NOW)], load(0.5, 1000)),
        (load(1, 512), [BATCH._replace(node="elsewhere")], load(2, 1024)),
    ],
)
def test_what_a_node_offers(use, pods, offer):
    assert decided(use, *pods).offered == offer


@pytest.mark.parametrize(("offered", "cores"), [(None, 4), (load(2, 1024), 4), (load(5, 256), 5)])
def test_pods_keep_what_was_offered_but_cannot_lift_the_offer_above_the_cap(offered, cores):
    decision = decided(load(1, 512), placed("huge", load(1000, 256)), offered=offered)

    assert decision.offered == load(cores, 1280)


def test_the_offer_is_capped():
    rules = RULES._replace(max_overallocation=Fraction(1, 100))

    assert written(decided(load(1, 512), rules=rules)) == [load(0.04, 20)]


@pytest.mark.parametrize(("use", "age"), [(None, 0), (SIZE, 121), (SIZE, -121), (load(1, 1), 121)])
def test_without_a_fresh_sample_nothing_new_is_offered_and_nothing_reclaimed(use, age):
    decision = decided(use, BATCH, offered=load(3, 1280), age=age)

    assert written(decision) == [BATCH.held]
    assert (decision.reclaims, decision.stale) == ([], 1)


@pytest.mark.parametrize(
    ("use", "pods", "offered", "is_written"),
    [
        (load(1, 512), [], None, True),
        (load(3.5, 512), [], NOTHING, False),
        # A busy node says that it takes part, unless it has never been measured.
        (load(3.5, 512), [], None, True),
        (None, [], None, False),
        (load(1.2, 600), [], load(2, 1024), False),
        (load(0.8, 412), [], load(2, 1024), False),
        (load(1.21, 512), [], load(2, 1024), True),
        (load(1, 400), [], load(2, 1024), True),
        # However small the move, a full node is closed, and pods keep what they hold.
        (load(3, 512), [], load(0.01, 1), True),
        (load(2.99, 1535), [BATCH], load(0.99, 256), True),
        # Plenty of memory does not open a node whose CPU is at the threshold.
        (load(2.99, 512), [], NOTHING, False),
    ],
)
def test_a_node_is_written_only_when_its_offer_moves_noticeably(use, pods, offered, is_written):
    assert bool(decided(use, *pods, offered=offered).offers) == is_written


@pytest.mark.parametrize(
    ("pods", "offered", "expected"),
    [
        ([], None, []),
        ([], NOTHING, [None]),
        ([BATCH], SIZE, [BATCH.held]),
        ([BATCH], BATCH.held, []),
    ],
)
def test_a_node_that_is_not_selected_winds_down(pods, offered, expected):
    decision = decided(SIZE, *pods, offered=offered, selected=False)

    assert (written(decision), decision.reclaims) == (expected, [])


def test_falls_are_written_before_rises():
    offers = {"rise": load(1, 1024), "leap": NOTHING, "fall": load(3, 1024), "drop": SIZE}
    nodes = [machine(SIZE, offered, name=name) for name, offered in offers.items()]
    samples = dict.fromkeys(offers, NodeSample(NOW, WINDOW, load(1, 512)))

    decision = decide(ClusterState(NOW, nodes, [], samples), RULES, {})

    assert [each.node.ref.name for each in decision.offers] == ["drop", "fall", "leap", "rise"]


class Passes:
    """Decisions about one node, each with the history of the one before."""

    def __init__(self):
        self.histories = {}

    def reclaim(self, at, use, pods=(BATCH,), now=None, **fields):
        samples = {"node": NodeSample(at, WINDOW, use)} if use else {}
        snapshot = ClusterState(now or at, [machine(SIZE)], pods, samples, **fields)
        decision = decide(snapshot, RULES, self.histories)
        self.histories = decision.histories
        return decision.reclaims[0] if decision.reclaims else None

    def evicted(self, pod):
        evicted_pods = {pod.ref.uid: EvictedPod(pod.held)}
        self.histories["node"] = self.histories["node"]._replace(evicted_pods=evicted_pods)


BUSY, CALM, FULL = load(4, 512), load(3, 512), load(1, 2000)


@pytest.mark.parametrize(
    ("samples", "excesses"),
    [
        ([(1, BUSY), (2, BUSY), (3, BUSY)], {2: load(1)}),
        ([(1, BUSY), (2, BUSY), (3, CALM), (4, BUSY), (5, BUSY)], {}),
        ([(1, BUSY), (2, BUSY), (3, None), (4, BUSY)], {}),
        ([(1, BUSY), (1, BUSY), (2, BUSY), (2, BUSY), (1, BUSY), (3, BUSY)], {5: load(1)}),
        ([(at, BUSY) for at in range(1, 8)], {2: load(1), 5: load(1)}),
        ([(1, FULL), (1, FULL), (2, FULL)], {0: load(0, 464), 2: load(0, 464)}),
        ([(1, BUSY), (2, load(4, 2000)), (3, BUSY)], {1: load(0, 464)}),
    ],
)
def test_memory_is_reclaimed_at_once_and_cpu_after_three_samples(samples, excesses):
    passes = Passes()

    reclaims = [passes.reclaim(at, use) for at, use in samples]

    assert {index: each.excess for index, each in enumerate(reclaims) if each} == excesses


@pytest.mark.parametrize("allocatable", [NOTHING, load(4), load(0, 2048)])
def test_a_node_that_does_not_tell_its_size_is_not_emptied(allocatable):
    samples = {"node": NodeSample(NOW, WINDOW, load(1, 512))}
    node = machine(allocatable, load(3, 1280))

    decision = decide(ClusterState(NOW, [node], [BATCH], samples), RULES, {})

    assert (decision.reclaims, decision.offered, decision.stale) == ([], BATCH.held, 1)


def test_a_reclaim_lapses_with_its_sample():
    assert Passes().reclaim(NOW, FULL, now=NOW + 100).stale_at == NOW + 120


def test_a_node_with_only_regular_pods_is_never_reclaimed():
    assert Passes().reclaim(1, FULL, [placed("web", requests=SIZE)]) is None


def test_a_new_leader_does_not_evict_for_a_sample_from_before_its_time():
    passes = Passes()

    assert passes.reclaim(10, FULL, now=12, acting_since=11) is None
    assert passes.reclaim(25, FULL, acting_since=11)


@pytest.mark.parametrize(
    ("leaving", "measured", "needed"),
    [
        (placed("old", load(0, 400), leaves_by=NOW + 5), {}, 64),
        (placed("old", load(0, 400), leaves_by=NOW + 5), {"old": load(0, 500)}, 0),
        (placed("web", requests=SIZE, leaves_by=NOW + 5), {"web": load(0, 100)}, 364),
        (placed("web", requests=SIZE, leaves_by=NOW + 5), {}, 464),
        (placed("stuck", load(0, 400), leaves_by=NOW - 31), {}, 464),
    ],
)
def test_terminating_pods_count(leaving, measured, needed):
    reclaim = Passes().reclaim(NOW, FULL, [BATCH, leaving])

    assert shortfall(reclaim, measured) == load(0, needed)
    assert reclaim.candidates == [BATCH]


def test_an_evicted_pod_counts_until_a_sample_shows_it_gone():
    victim, passes = placed("victim", load(1, 464)), Passes()
    passes.reclaim(100, FULL, [BATCH, victim])
    passes.evicted(victim)

    not_heard_of_yet = passes.reclaim(115, FULL, [BATCH, victim])
    terminating = passes.reclaim(130, FULL, [BATCH, victim._replace(leaves_by=140)])
    taken_before_it_went = passes.reclaim(145, FULL, now=150)
    still_in_the_cpu_window = passes.reclaim(160, FULL)
    later = passes.reclaim(175, FULL)

    assert not_heard_of_yet.candidates == [BATCH]
    assert not_heard_of_yet.evicted == taken_before_it_went.evicted == victim.held
    assert (terminating.evicted, terminating.leaving) == (victim.held, [])
    assert (still_in_the_cpu_window.evicted, later.evicted) == (load(1), NOTHING)


def test_a_pod_whose_eviction_went_unanswered_and_that_stays_is_a_candidate_again():
    passes = Passes()
    passes.reclaim(100, FULL)
    passes.evicted(BATCH)

    *_, last = (passes.reclaim(at, FULL) for at in (115, 130, 145))

    assert (last.candidates, last.evicted) == ([BATCH], NOTHING)


def test_candidates_are_the_opportunistic_pods_newest_first():
    pods = [placed(f"pod-{at}", load(1), started_at=at) for at in (2, 3, 1)]

    reclaim = Passes().reclaim(NOW, FULL, [*pods, placed("web", requests=SIZE, started_at=4)])

    assert [pod.started_at for pod in reclaim.candidates] == [3, 2, 1]


@pytest.mark.parametrize(
    ("needed", "uses", "chosen"),
    [
        (load(1), [load(0.5), load(0.5), load(2)], "ab"),
        (load(1), [load(1), load(1)], "a"),
        (load(1), [load(0.1), load(2)], "b"),
        (load(0, 464), [load(1, 0), load(0, 256), load(0, 256), load(0, 256)], "bc"),
        (load(1, 100), [load(1), load(1), load(0, 100)], "ac"),
        (load(9), [load(1), load(0, 100), load(1)], "ac"),
        (NOTHING, [load(1)], ""),
    ],
)
def test_just_enough_pods_are_evicted(needed, uses, chosen):
    measured = dict(zip("abcd", uses, strict=False))
    candidates = [placed(name, load(0.01, 1)) for name in measured]

    assert "".join(pod.ref.name for pod in victims(needed, candidates, measured)) == chosen


LOADS = st.builds(load, st.integers(0, 4), st.integers(0, 4))


@given(LOADS, st.lists(LOADS, max_size=6))
def test_the_victims_suffice_and_each_is_needed(needed, helds):
    candidates = [placed(str(index), held) for index, held in enumerate(helds)]

    chosen = victims(needed, candidates, {})

    freed, goal = Capacity.total(pod.held for pod in chosen), needed.at_most(Capacity.total(helds))
    assert freed.covers(goal)
    assert not any((freed - pod.held).covers(goal) for pod in chosen)
