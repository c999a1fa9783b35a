"""The arithmetic and the wording of a report, on figures that are made by hand."""

import re
from unittest.mock import Mock

import pytest

from policies import DAY, parse_quantity
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import GIB
from policies.core.model.workload import Workload
from tests.support.builders import container, node, pod
from tests.support.commands import flat, run
from tests.support.lifetimes import on_node, owned_by
from tests.support.offline import admit
from tests.support.usage import history_of
from webhook.accounting.arguments import Grouping, Prices
from webhook.cli.surveying import SurveyOptions
from webhook.report import chart, words
from webhook.report.causes import MARGIN, UNMEASURED
from webhook.report.model import (
    NodeCount,
    NodeKind,
    Point,
    Report,
    SizedContainer,
    SizedWorkload,
    Sizing,
    Sums,
)
from webhook.report.nodes import PodSizes, count_nodes
from webhook.report.page import as_html
from webhook.report.tables import as_json


def cores(number):
    return Capacity(number * 1000, 0)


def report(cuts, freed=0, nodes=None):
    """Each team requests 20 cores, and gives back its cut. A core costs 1 a month."""

    def workload(team, cut):
        halves = {"cuts": cores(max(cut, 0)), "raises": cores(max(-cut, 0))}
        sums = Sums(1, cores(20), cores(20 - cut), **halves)
        return SizedWorkload(team, "shop", Workload("Deployment", "web"), sums)

    kind = NodeKind("", cores(10), 9, 6, 6, 6 - freed)
    nodes = nodes or NodeCount([kind], [], NOTHING, cores(50), 6, {}, {})
    workloads = [workload(*each) for each in cuts.items()]
    return Report(0, "All", "", Grouping("namespace"), Prices(1 / 730), workloads, nodes, [])


@pytest.mark.parametrize(
    ("cuts", "freed", "shares", "unrequested", "headline"),
    [
        ({"a": 15, "b": 5}, 1, [7.5, 2.5], 0, "would free 1 of 9 nodes, worth 10 a month"),
        ({"a": 6, "b": 2}, 1, [6, 2], 2, "would free 1 of 9 nodes, worth 10 a month"),
        ({"a": 15, "b": -5}, 1, [15, -5], 0, "would free 1 of 9 nodes, worth 10 a month"),
        ({"a": 6, "b": 2}, 0, [0, 0], 0, "would free 8 cores, but no whole node"),
        ({"a": 1, "b": -5}, 0, [0, 0], 0, "these pods need 4 cores more"),
        ({"a": 1, "b": -5}, -1, [1, -5], -6, "need more room than they request"),
        ({"a": 5, "b": -5}, 0, [0, 0], 0, "Cuts and raises would cancel out"),
    ],
)
def test_teams_save_only_as_far_as_nodes_can_go(cuts, freed, shares, unrequested, headline):
    made = report(cuts, freed)

    assert list(made.team_savings.values()) == pytest.approx(shares)
    assert made.unrequested_saving == pytest.approx(unrequested)
    assert words.headline(made).endswith(headline)


def test_money_is_given_in_its_currency():
    made = report({"a": 15}, freed=1)
    made.prices = made.prices._replace(currency="EUR")

    page = as_html(made)

    assert words.headline(made).endswith("worth 10 EUR a month")
    assert "Its share of the saving is 10 EUR a month." in page
    assert "Money is in EUR." in page
    assert as_json(made)["currency"] == "EUR"


def test_without_measurements_a_saving_is_unknown_and_not_zero():
    made = report({"a": 0})
    made.workloads[0].held[UNMEASURED] = cores(20)

    found = as_json(made)

    assert found["teams"][0]["monthlySaving"] is found["unrequestedMonthlySaving"] is None
    assert 'data-label="Saves a month"><b>?' in as_html(made)


def test_a_workload_that_two_teams_share_has_a_link_for_each():
    links = re.findall(r'<tbody id="(.*?)"', as_html(report({"a": 1, "b": 1})))

    assert links == ["workload/shop/Deployment/web/a", "workload/shop/Deployment/web/b"]


@pytest.mark.parametrize("is_reported", [True, False])
def test_pods_that_would_not_fit_without_podfit_are_named_even_outside_the_report(is_reported):
    written = owned_by(pod(container("app", "3", "1Gi")), "ReplicaSet", "web")
    sized = admit(written, {"right-size": "true"}, history_of(written, {"app": (100, 100)})).pod
    pods = [
        on_node(sized | {"metadata": sized["metadata"] | {"namespace": "shop", "uid": uid}}, "a")
        for uid in "123"
    ]
    sizes = dict.fromkeys("123" * is_reported, PodSizes(cores(3), cores(1), cores(1)))

    counted = count_nodes([node("a", "4"), node("b", "4")], pods, sizes)

    assert (counted.count("as_now"), counted.homeless_as_written) == (1, {"shop/ReplicaSet/web": 1})
    assert (counted.without_podfit, counted.count("as_written")) == (3, 3 if is_reported else 1)
    assert "1 pod would not fit</p>" in as_html(report({"a": 0}, nodes=counted))


def test_once_nothing_is_left_to_cut_the_page_tells_of_what_has_been_given_back():
    kind = NodeKind("", cores(10), 3, 5, 3, 3)
    made = report({"a": 0}, nodes=NodeCount([kind], [], NOTHING, cores(10), 5, {}, {}))
    made.workloads[0].sums = made.workloads[0].sums._replace(given_back=cores(20))

    page = flat(re.sub("<.*?>", "", as_html(made)))

    assert "20 cores given back 50%" in page
    assert "2 fewer needed 20 a month" in page


@pytest.mark.parametrize("cut", [0, 5])
@pytest.mark.parametrize(
    ("given_back", "said"),
    [
        (Capacity(4000, -9 * GIB), "given back 4 cores, and added 9 GiB"),
        (Capacity(-4000, 0), "added 4 cores"),
    ],
)
def test_what_podfit_has_added_is_told_beside_what_it_has_given_back(cut, given_back, said):
    made = report({"a": cut})
    made.workloads[0].sums = made.workloads[0].sums._replace(given_back=given_back)

    assert f"podfit has {'already ' * bool(cut)}{said}" in as_html(made)


def measured_on(days, cuts):
    """`days` is by team. A team that it lacks has not been measured."""
    made = report(cuts)
    for each in made.workloads:
        if each.team in days:
            sizing = Sizing("cpu", 1, 1, 1, "", MARGIN, used=1, measured=days[each.team])
            each.containers[SizedContainer("app", "app", True, sizing, sizing)] = 1
            each.sums = each.sums._replace(used=cores(1))
    return made


def test_one_service_with_a_week_of_data_does_not_vouch_for_the_cuts_of_the_others():
    made = measured_on({"a": 8, "b": 3, "c": 4}, {"a": 1, "b": 1, "c": 1})

    (notice,) = words.notices(made)

    assert "In 2 of 3 workloads, nothing has been measured on more than 4 whole days" in notice.text
    assert not list(words.notices(measured_on({"a": 8, "b": 7}, {"a": 1, "b": 1})))


def test_the_use_of_some_workloads_is_not_shown_as_that_of_all():
    assert "<dt>Used by 1 of 2 workloads" in as_html(measured_on({"a": 8}, {"a": 1, "b": 0}))
    assert "<dt>Used when busy" in as_html(measured_on({"a": 8}, {"a": 1}))


def drawn(written, new, uses):
    points = tuple(Point(day * DAY, used, is_whole=day > 0) for day, used in uses.items())
    return chart.chart_of(
        Sizing("cpu", written, written, new, "", MARGIN, points=points), daily=True
    )


def test_a_chart_is_to_scale_from_zero_and_leaves_a_gap_for_a_missing_day():
    found = drawn(1000, 500, {0: 250, 1: 500, 3: 500})
    bars = re.findall(r"M([\d.]+) \d+V([\d.]+)", found.partial + found.whole)
    lefts, tops = ([float(each) for each in column] for column in zip(*bars, strict=True))

    def shares(heights):
        return [(chart.FLOOR - y) / (chart.FLOOR - chart.TOP) for y in heights]

    assert shares(tops) == [0.25, 0.5, 0.5]
    assert shares(each.y for each in found.levels) == [0.5, 1]
    assert lefts[2] - lefts[1] == pytest.approx(2 * (lefts[1] - lefts[0]), abs=0.3)
    assert (found.partial.count("M"), found.times_higher) == (1, 0)


def test_a_chart_says_when_the_written_request_is_off_its_scale():
    assert drawn(4000, 100, {1: 80}).times_higher == 40


def test_the_labels_of_close_requests_stay_apart_and_inside_the_chart():
    lower, upper = drawn(1000, 990, {1: 900}).levels

    assert lower.label_y - 12 >= upper.label_y >= chart.TOP


def test_rounding_never_turns_something_into_nothing_or_a_part_into_all():
    assert list(map(words.number, (0, 0.001, 0.5, 9.96, 54.94, 1234.5))) == [
        *("0", "0.01", "0.50", "10", "54.9", "1,234")
    ]
    assert [words.percent(part, 1000) for part in (0, 1, 999, 1000)] == ["0%", "1%", "99%", "100%"]
    assert words.quantity(parse_quantity("123456789"), "memory") == "118Mi"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["app.yaml"], "app.yaml does not end in .html, .csv or .json"),
        (["missing/a.html"], "cannot write missing/a.html: there is no such directory"),
        (["--by=workload"], "the report lists each anyway"),
        (["app.yaml", "-ojson"], "app.yaml is not a report that podfit wrote"),
        (["app.json"], "app.json is not a report that podfit wrote"),
    ],
)
def test_a_refusal_names_its_cause_and_overwrites_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("app.yaml", "app.json"):
        (tmp_path / name).write_text("kept")

    result = run("report", *arguments)

    assert (result.exit_code, cause in flat(result.stderr)) == (2, True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["kept", "kept"]


@pytest.mark.parametrize("output", ["html", "csv", "json"])
def test_an_earlier_report_or_an_empty_file_is_overwritten(output, tmp_path, monkeypatch):
    survey = Mock(selector=None, snapshot=Mock(namespaces=None))
    survey.snapshot.cluster.api.context = "prod-eu"
    monkeypatch.setattr(SurveyOptions, "start", lambda *_: survey)
    (path := tmp_path / f"a.{output}").touch()

    for cuts in ({"a": 1}, {"b": 2}):
        monkeypatch.setattr("webhook.cli.report.run.make_report", Mock(return_value=report(cuts)))
        result = run("report", path)

        assert result.exit_code == 0, result.stderr
    assert ("<b>prod-eu</b>" in path.read_text("utf-8")) == (output == "html")
