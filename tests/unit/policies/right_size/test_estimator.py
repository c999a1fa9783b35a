import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.core.model.times import DAY
from policies.right_size import estimator
from policies.right_size.measurement import Measurement

NOON = 100 * DAY + DAY // 2


def runs(*uses, seconds=60):
    return [Measurement(index, str(index), seconds, used) for index, used in enumerate(uses)]


def days(*uses, seconds=DAY):
    """The last is yesterday."""
    ends = range((101 - len(uses)) * DAY - 1, NOON, DAY)
    return [Measurement(end, str(end), seconds, used) for end, used in zip(ends, uses, strict=True)]


@pytest.mark.parametrize(
    ("measured", "request_mib"),
    [
        (runs(*[1000] * 100), 1064),
        # The fewer the runs, the wider the margin.
        (runs(500, 1000, 500, 500), 1237),
        # One run in a hundred sizes the others, since a cut below it would get that run killed.
        (runs(*[1000] * 99, 9000), 9104),
        # A small task gets a small margin.
        (runs(*[20] * 100), 36),
    ],
)
def test_memory_of_runs(measured, request_mib):
    assert estimator.memory_of_runs(measured).request == request_mib


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=100))
def test_the_evidence_is_true_and_the_request_covers_every_run(peaks):
    estimate = estimator.memory_of_runs(runs(*peaks))

    assert sum(peak <= estimate.used for peak in peaks) >= estimate.within >= len(peaks)
    assert estimate.used < estimate.request < estimate.cautious
    assert estimate.request > max(peaks)


def test_what_was_not_measured_is_not_small():
    assert estimator.memory_of_runs(runs(None, None)).request == 0
    assert estimator.cpu_of_runs(runs(None)).request == 0
    assert estimator.memory_of_runs(runs(None, 500, None)) == estimator.memory_of_runs(runs(500))


def test_cpu_of_runs_goes_by_time_and_not_by_the_number_of_runs():
    assert estimator.cpu_of_runs(runs(4000, seconds=10) + runs(1000, seconds=600)).request == 1030
    assert estimator.cpu_of_runs(runs(4000, seconds=600) + runs(*[100] * 40)).request == 4090


def test_a_service_gets_its_peak_and_todays_counts_at_once():
    today = Measurement(NOON, "today", DAY // 2, 2000)

    estimate = estimator.memory_of_days([*days(900, 1000), today], NOON)

    assert (estimate.request, estimate.measured) == (2248, 2)


def test_a_day_that_was_watched_briefly_is_no_evidence():
    assert estimator.memory_of_days(days(10, 10, 10, seconds=3600), NOON).measured == 0
    assert estimator.cpu_of_days(days(10, 10, 10, seconds=3600), NOON).request == 0


@pytest.mark.parametrize(
    ("week", "millicores"),
    [
        ((1000,) * 5 + (100, 100), 1060),
        ((100,) * 7 + (1000,), 115),
        ((1000, 1000) + (100,) * 6, 1060),
        ((1000, 1000) + (100,) * 7, 115),
        ((1000, 100, 100), 1060),
    ],
)
def test_cpu_of_a_service_is_its_second_busiest_day_once_it_has_had_a_week(week, millicores):
    assert estimator.cpu_of_days(days(*week), NOON).request == millicores


def test_the_window_is_a_hundred_runs_or_fourteen_days():
    many_runs, many_days = runs(*range(150)), days(*range(30))

    assert estimator.in_window(reversed(many_runs), NOON, service=False) == many_runs[-100:]
    assert estimator.in_window(many_days, NOON, service=True) == many_days[-14:]


def test_days_that_cannot_be_read_move_no_peak_out_of_the_window():
    read, unread = days(*[900] * 34)[:14], days(*[100] * 20)
    unread = [each._replace(quality="partial") for each in unread]

    assert estimator.in_window(read + unread, NOON, service=True) == read + unread
