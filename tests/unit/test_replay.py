import gzip
import json

import pytest
from click.testing import CliRunner

from hack.replay.__main__ import main
from hack.replay.lives import Followed
from hack.replay.traces import DAY, Period

RUNS = "workflow,execution,task,submit_s,end_s,runtime_s,cpu_request_m,mem_request_mib,"
RUNS += "cpu_mean_m,mem_peak_mib\n"
SERIES = "series,step,cpu_request,mem_request,cpu,mem\n"


def replay(tmp_path, **files):
    for name, text in files.items():
        path = tmp_path / f"{name.replace('_', '-')}.csv.gz"
        path.write_bytes(gzip.compress(text.encode()))
    arguments = [str(tmp_path), "--out", str(tmp_path), "--no-chart", "--validate"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads((tmp_path / "replay.json").read_text())


def test_a_run_counts_once_three_have_ended_and_is_sized_by_them_alone(tmp_path):
    peaks = (1024, 1024, 1024, 1024, 4096)
    rows = (f"w,1,t,{at},0,3600,2000,2048,1000,{peak}\n" for at, peak in enumerate(peaks))

    scores = replay(tmp_path, runs_few=RUNS + "".join(rows))["runs-few"]

    assert scores["declared"] == {
        "unusedGibHours": 1,
        "underSizedPercent": 50,
        "unusedCoreHours": 2,
        "shortCoreHours": 0,
        "overPercent": 0,
        "resizesPerDay": 0,
    }
    assert scores["krr"]["unusedGibHours"] == pytest.approx(0.15)
    assert scores["podfit"]["unusedGibHours"] == (1326 - 1024) / 1024
    assert scores["podfit"]["underSizedPercent"] == 50


def test_a_series_counts_from_its_fourth_day_and_may_declare_nothing(tmp_path):
    rows = (f"s,{step},,,100,1000\n" for step in range(5 * 288))

    scores = replay(tmp_path, series_flat=SERIES + "".join(rows))["series-flat"]

    assert set(scores["declared"].values()) == {None}
    assert scores["podfit"]["unusedGibHours"] == pytest.approx(48 * 188 / 1024)
    assert scores["podfit"]["unusedCoreHours"] == pytest.approx(48 * 0.015)


def test_podfit_is_scored_with_the_bounds_of_its_policy(tmp_path):
    rows = (f"w,1,t,{at},0,3600,2000,1030,1000,1024\n" for at in range(4))

    scores = replay(tmp_path, runs_tight=RUNS + "".join(rows))["runs-tight"]

    assert scores["podfit"]["unusedGibHours"] == 6 / 1024


def test_a_pod_that_outgrows_its_size_is_short_until_it_is_replaced_or_resized(tmp_path):
    # Sized at 115m and 1188Mi, it grows at the start of the fifth of twelve days.
    uses = ("100,1000" if step < 4 * 288 else "1115,2000" for step in range(12 * 288))
    rows = (f"s,{step},4000,8000,{use}\n" for step, use in enumerate(uses))

    scores = replay(tmp_path, series_step=SERIES + "".join(rows))["series-step"]

    rules = [scores[name] for name in ("podfit", "podfit-weekly", "podfit-following")]
    assert [each["shortCoreHours"] for each in rules] == pytest.approx([24, 6 * 24, 0.25])
    assert [each["underSizedPercent"] for each in rules] == pytest.approx(
        [100 / 9, 600 / 9, 100 / 9]
    )
    assert [each["resizesPerDay"] for each in rules] == pytest.approx([0, 0, 2 / 9])


def test_a_followed_pod_is_cut_once_a_day_and_only_by_a_tenth_or_more():
    def day(number):
        return Period(number * DAY, (number + 1) * DAY, DAY, [10] * 24, [10] * 24, 2000, 2000)

    pod = Followed()
    offers = ((1000, 1000), (950, 950), (800, 950))
    held = [pod.hold(day(number), offer) for number, offer in enumerate(offers)]
    half_a_day_later = pod.hold(day(2.5), (400, 400))

    assert [(each.cpu[-1], each.memory[-1]) for each in held] == [(1000, 1000)] * 2 + [(800, 1000)]
    assert half_a_day_later.cpu == (800,) * 13 + (400,) * 11
