from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from webhook.controller.boost import job
from webhook.controller.boost.progress import StillBoosted
from webhook.controller.boost.schedule import Boost
from webhook.controller.job import Shared
from webhook.controller.objects import Ref

RESIZED = Boost(Ref("Pod", "team", "web", "1"), "7", 0, "ready", "")
SILENT = "The kubelet has not resized the pod back in 120s"


@pytest.mark.parametrize(
    ("running_from", "until", "expected"),
    [(0, 120, []), (0, 130, [SILENT]), (0, 3600, [SILENT]), (600, 720, []), (600, 730, [SILENT])],
)
def test_a_kubelet_that_says_nothing_is_reported_once_the_container_has_run_two_minutes(
    monkeypatch, running_from, until, expected
):
    events, pods, clock = Mock(), Mock(), SimpleNamespace(now=0)
    clock.time = clock.monotonic = lambda: clock.now
    monkeypatch.setattr(job, "time", clock)
    pods.view.return_value = lambda: [
        RESIZED._replace(on_node=StillBoosted(running=clock.now >= running_from))
    ]
    boosts = job.BoostJob(Shared(Mock(), Mock(), pods, events))

    for clock.now in range(0, until + 1, 10):
        boosts.step()

    assert [call.args[2] for call in events.method_calls] == expected
