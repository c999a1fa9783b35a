import json

import pytest

from policies.core.engine.reapply import keep_stored_sizes
from policies.core.stored.pod import StoredPod
from tests.support.builders import container, pod
from tests.support.offline import admit

CUT = {"container": "app", "field": "requests.cpu", "from": "1", "to": "200m"}


def with_open(cpu, **change):
    resize = {"direction": "cut", "at": 5, "changes": [CUT | {"policy": "right-size"} | change]}
    record = {"v": 1, "changes": [], "resizes": {"open": resize}}
    return pod(container("app", cpu), annotations={"changes": json.dumps(record)})


@pytest.mark.parametrize(("cpu", "changes"), [("1", 0), ("200m", 1)])
def test_an_open_resize_leads_back_to_what_was_written_whether_or_not_it_was_made(cpu, changes):
    stored = StoredPod(with_open(cpu))

    assert stored.written.containers[0].request("cpu") == 1000
    assert len(stored.applied) == changes
    assert admit(with_open(cpu)).cpu == ["1"], "a copy of the pod starts afresh"


@pytest.mark.parametrize(
    "change",
    [
        {"container": "other"},
        {"field": "limits.cpu"},
        {"from": None},
        {"to": "-1"},
        {"from": "600"},
    ],
)
def test_a_resize_that_podfit_cannot_have_made_is_not_believed(change):
    assert StoredPod(with_open("200m", **change)).believed.misfit


def test_a_manifest_can_be_applied_again_while_a_resize_is_open():
    edit = keep_stored_sizes(pod(container("app", "1")), with_open("200m"))

    assert edit.after.containers[0].request("cpu") == 200
