"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

from policies.core.text import printable

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(r"\s*[-=+@].*|[0-9][-+.,:/e0-9 ]*|true|false", re.IGNORECASE)


def dump_csv(rows: Iterable[Iterable[str | float]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return output.getvalue()


def _as_text(name: str) -> str:
    name = printable(name)
    return f"'{name}" if _NOT_TEXT.fullmatch(name) else name
