"""Tables in terminals of every width."""

import pytest

from webhook.cli.terminal import table

NAME = "payments/deployment/ledger-export"
FIGURES = "1,200", "3,456.00", "1,234.00", "12,345.00", "11,111.00"


@pytest.mark.parametrize("columns", [36, 50, 60, 80, 120])
@pytest.mark.parametrize(
    ("row", "wrapping"), [((NAME, *FIGURES), 0), ((*FIGURES, f"because of {NAME} today"), -1)]
)
def test_a_table_fits_and_splits_no_word(monkeypatch, capsys, columns, row, wrapping):
    monkeypatch.setenv("COLUMNS", str(columns))

    table(list("ABCDEF"), [row], wrapping=wrapping)

    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= max(columns, len(f"  F: {NAME}"))
    assert set(" ".join(row).split()) <= set(printed.split())
