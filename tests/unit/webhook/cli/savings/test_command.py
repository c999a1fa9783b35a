import csv
import io

import pytest

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import GIB
from tests.support.commands import flat, run
from webhook.accounting.arguments import Grouping, Prices, read_prices, read_since
from webhook.accounting.footprint import Footprint
from webhook.accounting.report import Group, NodeSize, Savings, commonest_size
from webhook.cli.savings.exports import as_csv, as_json
from webhook.cli.savings.table import print_report


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30d", 2_592_000), (" 30D ", 2_592_000), ("1w", 604_800), ("1h 30m", 5400), ("1.5h", 5400)],
)
def test_times_as_people_type_them(text, seconds):
    assert read_since(text) == seconds


def test_prices_as_people_type_them():
    assert read_prices(" CPU = .03, memory=4e-3,") == Prices(0.03, 0.004)
    assert read_prices("currency = eur,cpu=1") == Prices(1, 0, "EUR")


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--since=30", "is not a duration, such as 30d"),
        ("--since=1M", "may mean months or minutes"),
        ("--namespace=a/b", "is not a namespace's name"),
        ("--since=-1d", "is not a duration"),
        ("--since=0d", "is not between 1s and 3650d"),
        ("--by=namespaces", "did you mean namespace?"),
        ("--by=label:", "write it as in label:team"),
        ("--price=cpu=0,03", "has a decimal comma"),
        ("--price=0.03", "is not RESOURCE=PRICE"),
        ("--price=cpu=nan", "is not a price"),
        ("--price=cpu=-1", "is not a price"),
        ("--price=cpu=1,cpu=2", "cpu is given twice"),
        ("--price=cpu=1,currency=<b>", "is not a currency's code, such as USD"),
        ("--price=memroy=1", "did you mean memory?"),
    ],
)
def test_a_bad_flag_is_named_with_its_cause(flag, cause):
    result = run("savings", flag)

    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.output
    assert cause in flat(result.output)


def report_of(written, sized, name="team"):
    """Two hours of one pod. Its sizes are in cores and GiB."""
    report = Savings("pods", Grouping("namespace"), 0, 7200, covered=7200, node=NodeSize(4, 16))
    requests = (Capacity(cores * 1000, gib * GIB) for cores, gib in (written, sized))
    report.groups[Group(name)].add_pod(Footprint("regular", *requests), 7200)
    return report


@pytest.mark.parametrize(
    ("written", "sized", "nodes", "bound_by"),
    [
        ((16, 16), (8, 16), 2, "cpu"),
        ((16, 160), (8, 160), 0, "memory"),
        ((16, 48), (4, 48), 1, "memory"),
        ((4, 1), (8, 1), -1, "cpu"),
    ],
)
def test_nodes_are_saved_only_by_the_resource_that_fills_them(written, sized, nodes, bound_by):
    found = as_json(report_of(written, sized))["nodes"]

    assert (found["saved"], found["boundBy"]) == (nodes, bound_by)


def test_nodes_of_one_type_are_one_size_despite_a_few_pages_of_memory():
    small = [Capacity(4000, 16 * GIB - pages * 4_096_000) for pages in (1, 2, 3)]

    assert commonest_size([*small, *[Capacity(64_000, 256 * GIB)] * 2]) == NodeSize(4, 16)
    assert commonest_size([Capacity()]) is None


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("team-a", "team-a"),
        ("3d-models", "3d-models"),
        ('=HYPERLINK("x")/a', '\'=HYPERLINK("x")/a'),
        (" @SUM(1)", "' @SUM(1)"),
        ("\t+1", "\\t+1"),
        ("a,b\n-1", "a,b\\n-1"),
        ("007", "'007"),
        ("1e5", "'1e5"),
        ("2026-01", "'2026-01"),
        ("True", "'True"),
    ],
)
def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers(name, cell):
    text = as_csv(report_of((1, 1), (2, 1), name))

    _, row = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert row == [cell, "regular", 2, 4, -2, 2, 2, 0]


@pytest.mark.parametrize(
    ("grouping", "idle", "last"),
    [
        (Grouping("namespace"), 2, "idle-01 2 -> 2 0% 2 -> 2 0% total 8 -> 6"),
        (Grouping("namespace"), 30, "(30 unchanged) 60 -> 60 0% 60 -> 60 0% total 64 -> 62"),
        (Grouping("label", "team"), 30, "idle-29 2 -> 2 0% 2 -> 2 0% total 64 -> 62"),
    ],
)
def test_only_many_unchanged_groups_share_a_row_and_never_teams(capsys, grouping, idle, last):
    report = report_of((1, 1), (1, 1), "idle-00")
    report.grouping = grouping
    two, one = Capacity(2000, GIB), Capacity(1000, GIB)
    for number in range(1, idle):
        report.groups[Group(f"idle-{number:02}")].add_pod(Footprint("regular", one, one), 7200)
    print_report(report, "any namespace")
    assert "No saving is counted" in capsys.readouterr().out

    sized = Footprint("regular", two, one, (("overcommit", two - one),))
    report.groups[Group("shop")].add_pod(sized, 7200)
    print_report(report, "any namespace")

    assert last in flat(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("gib", "effect"), [(16, "is 2 nodes fewer"), (48, "is 1 node fewer"), (160, "frees no node")]
)
def test_the_nodes_that_are_saved_are_told_in_plain_words(capsys, gib, effect):
    report = report_of((0, 0), (0, 0))
    written, sized = Capacity(16_000, gib * GIB), Capacity(8000, gib * GIB)
    cut = Footprint("regular", written, sized, (("overcommit", written - sized),))
    report.groups[Group("team")].add_pod(cut, 7200)

    print_report(report, "any namespace")

    assert f"On average that {effect} of the commonest size" in flat(capsys.readouterr().out)
