import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import DAY, parse_quantity
from policies.right_size.history import History, Observation, read_history
from policies.right_size.learned import read_learned
from policies.right_size.measurement import Measurement
from policies.right_size.naming import history_name
from policies.right_size.series import Subject
from policies.right_size.stored import Harm, HistoryError, NewerFormatError

NOW = 1_800_000_000
GIB = parse_quantity("1Gi")
LINES = "1799999995 a 60 60\n1799999996 b 60 70\n1799999997 c 0 - 256 384\n"
# As format 1 was first written. Later releases must go on reading it.
FORMAT_1 = {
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


MEMORY = Subject("app", "memory", service=False)


def run(identity, used=100, *, subject=MEMORY, written=GIB, created=NOW - 100, end=NOW, **more):
    return Observation(subject, written, created, Measurement(end, str(identity), 60, used, **more))


def runs(*sizes):
    """In this order, each with its written GiB and its peak in MiB."""
    return [
        run(
            number, used, written=int(gib * GIB), created=NOW - 999 + number, end=NOW - 500 + number
        )
        for number, (gib, used) in enumerate(sizes)
    ]


def stored_after(*batches, harm=()):
    """Each batch is added to what was stored before it, as after a restart."""
    history = History("Task/build")
    for batch in batches:
        history.add(batch, NOW, harm)
        manifest = json.loads(json.dumps(history.manifest("team", NOW)))
        history = read_history(manifest, NOW)
    return manifest


def need(manifest, gib=1, subject=MEMORY):
    found = read_learned(manifest).need(subject, int(gib * GIB))
    return found and (found.measured, found.used)


STORED = stored_after(runs((1, 60), (1, 70)))


def test_format_1_opens_whole_and_keeps_its_sizes_until_it_is_written_again():
    (series,) = read_history(FORMAT_1, NOW).manifest("team", NOW)["spec"]["series"]

    assert read_learned(FORMAT_1).need(MEMORY, GIB).request == 211
    assert series["measurements"] == LINES.replace("- 256 384", "- partial floor=256 limit=384")
    assert (series["written"], series["floor"], series["limit"]) == ("1Gi", "256Mi", "384Mi")


def test_order_and_repetition_make_no_difference():
    many = [run(number, 100 + number, end=NOW - number) for number in range(130)]
    shuffled = random.Random(1).sample(many * 2, 260)

    once = stored_after(many)

    assert stored_after(*([each] for each in shuffled)) == once
    assert once["spec"]["runs"] == 100


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([(4, 200), (10, 9000)] * 4, {4: (4, 200), 10: (4, 9000)}),
        ([(8, 200)] * 3 + [(0.001, 1)] + [(8, 200)], {8: (4, 200)}),
        ([(4, 900)] + [(4, 200)] * 2, {3.9: (3, 900), 4.4: (3, 900), 4.5: None}),
        ([(4, 900)] * 3 + [(3.9, 200)], {3.9: (4, 900)}),
        ([(4, 900)] * 3 + [(2, 200)] * 2, {2: (5, 900)}),
        ([(4, 900)] * 3 + [(8, 200)], {8: (1, 200), 4: (3, 900)}),
        ([(9, 900), *((gib, 200) for gib in (8, 7, 6, 5, 4))], {4: (6, 900)}),
        ([(8, 200)] * 3 + [(gib, 1) for gib in range(20, 90, 10)], {8: (3, 200)}),
    ],
    ids=["in turn", "one odd pod", "new", "trimmed", "halved", "doubled", "many trims", "many odd"],
)
def test_measurements_are_kept_by_written_request_and_carry_over(sizes, expected):
    manifest = stored_after(*([each] for each in runs(*sizes)))

    assert {gib: need(manifest, gib) for gib in expected} == expected


def test_a_service_and_runs_of_one_name_are_kept_apart():
    daily = MEMORY._replace(service=True)

    manifest = stored_after([run(1, 5000)], [run("day", 300, subject=daily)])

    assert (need(manifest), need(manifest, subject=daily)) == ((1, 5000), (0, 300))


def test_two_looks_at_one_day_keep_its_peak():
    daily = MEMORY._replace(service=True)

    manifest = stored_after([run("day", 900, subject=daily)], [run("day", 300, subject=daily)])

    assert (manifest["spec"]["days"], need(manifest, subject=daily)) == (1, (0, 900))


def test_a_run_that_is_read_again_becomes_whole_and_keeps_its_higher_peak():
    assert need(stored_after([run(1, 900, quality="partial")])) == (0, 900)
    assert need(stored_after([run(1, 900, quality="partial")], [run(1, 300)])) == (1, 900)


def test_failed_runs_push_no_whole_run_out_of_the_window():
    failures = [run(f"f{n}", 10, quality="partial", end=NOW - n) for n in range(300)]

    assert need(stored_after(runs((1, 900), (1, 50), (1, 50)), failures)) == (3, 900)


@pytest.mark.parametrize(("later_runs", "lasts"), [(99, True), (100, False)])
def test_the_harm_of_a_job_lasts_while_its_run_is_in_the_window(later_runs, lasts):
    harm = Harm(cause="oom-kill", at=NOW - 600, pod="build-x", container="app")

    manifest = stored_after(runs(*[(1, 50)] * later_runs), harm=[harm])

    assert ("rolledBack" in manifest["spec"]) is lasts
    assert bool(read_learned(manifest).at(NOW).latest_harm(service=False)) is lasts


def test_the_containers_that_ran_last_are_kept():
    def of(name, end):
        return run(name, subject=MEMORY._replace(container=name), end=end)

    def names(*observations):
        return {each["container"] for each in stored_after(observations)["spec"]["series"]}

    assert names(of("gone", NOW - 36 * DAY), of("app", NOW)) == {"app"}
    assert names(*(of(f"c{n}", NOW - n) for n in range(100))) == {f"c{n}" for n in range(64)}


def test_a_later_format_is_told_from_a_broken_one():
    with pytest.raises(NewerFormatError):
        read_history(STORED | {"spec": {"format": 3}}, NOW)


def with_lines(lines):
    manifest = json.loads(json.dumps(STORED))
    manifest["spec"]["series"][0]["measurements"] += lines
    return manifest


@pytest.mark.parametrize("lines", ["junk", "1 a 1 -1", "1 a 1 1 sure"])
def test_measurements_that_podfit_cannot_have_written_are_refused(lines):
    with pytest.raises(HistoryError):
        read_history(with_lines(lines), NOW)


def test_a_measurement_from_the_future_takes_no_other_with_it():
    assert read_history(with_lines(f"{NOW + DAY} a 1 1"), NOW).manifest("team", NOW) == STORED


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
    old, new = json.loads(json.dumps([FORMAT_1, STORED]))
    (container,) = old["spec"]["containers"]
    holders = [old["spec"], container, container["memory"], new["spec"], *new["spec"]["series"]]
    holder = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(st.sampled_from(ODD))

    for manifest in (old, new):
        needs = [each for found in read_learned(manifest).needs.values() for _, each in found]
        try:
            history = read_history(manifest, NOW)
        except HistoryError:
            history = History("Task/build")
        history.add([run("next")], NOW)

        assert all(not each.measured or 0 < each.request < 2**63 for each in needs)
        assert read_learned(history.manifest("team", NOW)).problem is None


@given(st.text(max_size=400))
def test_any_workload_has_a_valid_name_of_its_own(workload):
    name = history_name(workload)

    assert len(name) <= 63
    assert name[0].isalnum()
    assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
    assert name != history_name(f"{workload}.")


@pytest.mark.parametrize(
    ("gib", "count", "peaks"),
    [(1, 2, [100, 110]), (1, 3, [100, 110, 300]), (2, 1, [300]), (1.5, 1, [300]), (4, 0, [])],
)
def test_a_chart_shows_other_requests_runs_only_if_the_size_rests_on_them(gib, count, peaks):
    history = History("Task/build")
    history.add(runs((2, 300), (1, 100), (1, 110)), NOW)

    assert sorted(each.used for each in history.behind(MEMORY, int(gib * GIB), count)) == peaks
