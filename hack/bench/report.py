"""Figures: how they are taken from replies and processes, and how they are shown."""

import os
import re
import statistics
from pathlib import Path
from typing import NamedTuple

# The most time that podfit may add to a pod's creation, as a multiple of what these two add.
MOST_TIMES_NULL, MOST_TIMES_KOPF = 1.5, 0.75


def median_ms(replies):
    return statistics.median(reply.seconds for reply in replies) * 1000


def p99_ms(replies):
    times = [reply.seconds for reply in replies]
    return statistics.quantiles(times, n=100, method="inclusive")[-1] * 1000


def has_patch(reply):
    return reply.status == 200 and b'"patch"' in reply.body


def cpu_seconds(process):
    fields = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Table(NamedTuple):
    """What one part of the benchmark has measured."""

    title: str
    # By row, then by column.
    rows: dict
    # By row, the most that any figure in it may be.
    targets: dict

    def missed(self):
        return [name for name, most in self.targets.items() if max(self.rows[name].values()) > most]

    def markdown(self):
        rows = {name: dict(row) for name, row in self.rows.items()}
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        for name, most in self.targets.items():
            rows[name]["Target"] = f"at most {most:g}" + ", **missed**" * (name in self.missed())
        columns += ["Target"] * bool(self.targets)
        lines = [f"| {self.title} | {' | '.join(columns)} |", f"|---|{'--:|' * len(columns)}"]
        for name, row in rows.items():
            lines.append(f"| {name} | {' | '.join(_spelt(row.get(c, '')) for c in columns)} |")
        return "\n".join(lines) + "\n"

    def replace_in(self, page):
        old = rf"^\| {re.escape(self.title)} \|.*\n(\|.*\n)*"
        text, count = re.subn(old, lambda _: self.markdown(), page.read_text(), flags=re.MULTILINE)
        assert count == 1, f"{page} has {count} tables that begin with {self.title!r}"
        page.write_text(text)


def one_column(title, figures):
    """`figures` is by name: a value, or a value and the most that it may be."""
    pairs = {
        name: each if isinstance(each, tuple) else (each, None) for name, each in figures.items()
    }
    return Table(
        title,
        {name: {"Measured": value} for name, (value, _) in pairs.items()},
        {name: most for name, (_, most) in pairs.items() if most is not None},
    )


def _spelt(value):
    if isinstance(value, str):
        return value
    if isinstance(value, int) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"
