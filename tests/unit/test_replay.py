import gzip
import json

import pytest
from click.testing import CliRunner

from hack.replay.__main__ import main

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
        "overPercent": 0,
    }
    assert scores["krr"]["unusedGibHours"] == pytest.approx(0.15)
    assert scores["podfit"]["unusedGibHours"] == (1326 - 1024) / 1024
    assert scores["podfit"]["underSizedPercent"] == 50


def test_a_series_counts_from_its_fourth_day_and_may_declare_nothing(tmp_path):
    rows = (f"s,{step},,,100,1000\n" for step in range(5 * 288))

    scores = replay(tmp_path, series_flat=SERIES + "".join(rows))["series-flat"]

    assert set(scores["declared"].values()) == {None}
    assert scores["podfit"]["unusedGibHours"] == pytest.approx(48 * 178 / 1024)
    assert scores["podfit"]["unusedCoreHours"] == pytest.approx(48 * 0.015)
