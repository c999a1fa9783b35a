"""The checks of `make services` can fail."""

import pytest

from hack.services import judging
from hack.services.sizing import Sized
from tests.harness.made_up_cluster import MadeUpService

WEB = MadeUpService("shop", "web", 2, ())
SCALED = WEB._replace(hpa_percent=50)


def replicas(resource, written, request, *uses, why=""):
    return [Sized("app", resource, written, request, why, each) for each in uses]


@pytest.mark.parametrize(
    ("service", "sizes", "failed"),
    [
        (WEB, replicas("memory", 1000, 500, [100], [500]), []),
        (WEB, replicas("memory", 1000, 500, [100], [501]), [judging.lowered_below_peak]),
        (WEB, replicas("memory", 1000, 1000, [100], [7000]), []),
        (WEB, replicas("memory", 1000, 1001, [100], [1000]), [judging.raised_needlessly]),
        (WEB, replicas("memory", 1000, 1500, [100], [1001]), []),
        (WEB, replicas("cpu", 1000, 100, [0] * 100, [0] * 98 + [201] * 2), []),
        (WEB, replicas("cpu", 1000, 100, [0] * 100, [0] * 97 + [201] * 3), [judging.starved]),
        (SCALED, replicas("cpu", 1000, 400, [0, 100], [0, 300]), []),
        (SCALED, replicas("cpu", 1000, 400, [0, 100], [0, 301]), [judging.scales_out]),
        (SCALED, replicas("cpu", 1000, 1000, [0, 900], [0, 900]), []),
    ],
)
def test_each_safety_check_fails_just_past_its_bound(service, sizes, failed):
    assert [check for check in judging.SAFETY_CHECKS.values() if check(service, sizes)] == failed


def test_a_raise_counts_against_the_saving_and_the_causes_add_up_to_the_rest():
    sizes = replicas("cpu", 1000, 300, [100], why="must fit HorizontalPodAutoscaler web's minimum")
    sizes += replicas("cpu", 1000, 1200, [900, 1100])

    assert judging.given_back(sizes, "cpu") == 0.25
    assert judging.held_by_cause(sizes, "cpu") == {
        "mean use": 1100,
        "HPAs, which must not scale out": 200,
        "peaks, the busiest replica and margins": 200,
    }
