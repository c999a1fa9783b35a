from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from policies.core.model.capacity import NOTHING
from tests.support.snapshots import load, machine, placed
from webhook.controller.spare import evictor
from webhook.controller.spare.reclaim import Reclaim


@pytest.mark.parametrize(
    ("stale_at", "reads", "evicted"), [(100, 3, "abc"), (35, 3, "a"), (15, 2, "")]
)
def test_slow_answers_bring_no_eviction_for_a_sample_that_has_gone_stale(
    monkeypatch, stale_at, reads, evicted
):
    api, lease = Mock(), Mock()
    api.get.return_value = {"containers": []}
    ten_seconds_a_call = SimpleNamespace(
        time=lambda: 10 * (api.get.call_count + lease.write.call_count)
    )
    monkeypatch.setattr(evictor, "time", ten_seconds_a_call)
    pods = [placed(name, load(1)) for name in "abc"]
    reclaim = Reclaim(machine(load(4, 2048)), load(3), NOTHING, [], pods, stale_at)

    evicted_pods = evictor.Evictor(api, lease, Mock(), dry_run=False).reclaim(reclaim)

    assert (api.get.call_count, "".join(evicted_pods)) == (reads, evicted)
