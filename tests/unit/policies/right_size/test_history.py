import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import parse_quantity
from policies.right_size.estimator import DAY, Measurement
from policies.right_size.history import History, Observation, read_history
from policies.right_size.learned import read_learned
from policies.right_size.naming import history_name
from policies.right_size.stored import HistoryError, NewerFormatError

NOW = 1_800_000_000
GIB = parse_quantity("1Gi")
LINES = "1799999995 a 60 60\n1799999996 b 60 70\n1799999997 c 0 - 256 384\n"
# As format 1 was first written. Later releases must go on reading it.
STORED = {
    "apiVersion": "podfit.io/v1",
    "kind": "UsageHistory",
    "metadata": {"name": "task-build-5f65cdd42f", "namespace": "team"},
    "spec": {
        "format": 1,
        "workload": "Task/build",
        "service": False,
        "updated": "2027-01-15T07:59:57Z",
        "runs": 3,
        "sizes": "app - 211Mi",
        "containers": [
            {
                "name": "app",
                "memory": {
                    "writtenAt": "2027-01-15T07:58:20Z",
                    "written": "1Gi",
                    "measured": 2,
                    "within": 2,
                    "used": "70Mi",
                    "request": "211Mi",
                    "cautious": "343Mi",
                    "floor": "256Mi",
                    "limit": "384Mi",
                    "measurements": LINES,
                },
            }
        ],
    },
}


def run(identity, used=100, *, container="app", written=GIB, created=NOW - 100, end=NOW):
    measurement = Measurement(end, str(identity), 60, used)
    return Observation(container, "memory", written, created, measurement)


def stored_after(*batches, service=False):
    """Each batch is added to what was stored before it, as after a restart."""
    history = History("Task/build", service)
    for batch in batches:
        history.add(batch, NOW)
        manifest = json.loads(json.dumps(history.manifest("team", NOW)))
        history = read_history(manifest, NOW)
    return manifest["spec"]


def test_format_1_is_read_and_written():
    assert read_history(STORED, NOW).manifest("team", NOW) == STORED
    assert read_learned(STORED).needs["app", "memory"].request == parse_quantity("211Mi")


def test_order_and_repetition_make_no_difference():
    runs = [run(number, 100 + number, end=NOW - number) for number in range(130)]
    shuffled = random.Random(1).sample(runs * 2, 260)

    once = stored_after(runs)

    assert stored_after(*([each] for each in shuffled)) == once
    assert once["runs"] == 100


def test_a_new_written_request_starts_again_and_a_late_old_pod_does_not_undo_that():
    old, new = run("old"), run("new", written=2 * GIB, created=NOW - 50)

    spec = stored_after([old], [new], [run("late")])

    assert spec["runs"] == 1
    assert spec["containers"][0]["memory"]["written"] == "2Gi"


def test_two_looks_at_one_day_keep_its_peak():
    spec = stored_after([run("day", 900)], [run("day", 300)], service=True)

    assert (spec["days"], spec["containers"][0]["memory"]["used"]) == (1, "900Mi")


def test_the_containers_that_ran_last_are_kept():
    many = [run(number, container=f"c{number}", end=NOW - number) for number in range(100)]
    gone = run("gone", container="gone", end=NOW - 36 * DAY)

    assert [each["name"] for each in stored_after([gone, run(1)])["containers"]] == ["app"]
    assert {each["name"] for each in stored_after(many)["containers"]} == {
        f"c{number}" for number in range(64)
    }


def test_a_later_format_is_told_from_a_broken_one():
    with pytest.raises(NewerFormatError):
        read_history(STORED | {"spec": {"format": 2}}, NOW)


@pytest.mark.parametrize("lines", ["junk", "1 a 1 1\n" * 102, f"{NOW + DAY} a 1 1", "1 a 1 -1"])
def test_measurements_that_podfit_cannot_have_written_are_refused(lines):
    broken = json.loads(json.dumps(STORED))
    broken["spec"]["containers"][0]["memory"]["measurements"] = lines

    with pytest.raises(HistoryError):
        read_history(broken, NOW)


ODD = [
    None,
    True,
    -1,
    10**30,
    1.5,
    "",
    "x",
    "-1Gi",
    "9e99",
    "0001-01-01T00:00:00+23:59",
    [],
    [1],
    {},
]


@given(st.data())
def test_any_damage_is_either_harmless_or_named(data):
    manifest = json.loads(json.dumps(STORED))
    (container,) = manifest["spec"]["containers"]
    holder = data.draw(st.sampled_from([manifest["spec"], container, container["memory"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(st.sampled_from(ODD))

    learned = read_learned(manifest).at(NOW)
    try:
        history = read_history(manifest, NOW)
    except HistoryError:
        history = History("Task/build", service=False)
    history.add([run("next")], NOW)

    assert learned.problem or all(
        not need.measured or 0 < need.request < 2**63 for need in learned.needs.values()
    )
    assert read_learned(history.manifest("team", NOW)).problem is None


@given(st.text(max_size=400))
def test_any_workload_has_a_valid_name_of_its_own(workload):
    name = history_name(workload)

    assert len(name) <= 63
    assert name[0].isalnum()
    assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
    assert name != history_name(f"{workload}.")
