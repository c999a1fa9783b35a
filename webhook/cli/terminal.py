"""Text for people: wrapped to the terminal, coloured only there, and never read as markup."""

import json
import sys
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

import click
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from policies.core.text import counted, printable

Tone = Literal["plain", "strong", "faint", "good", "warning", "bad"]

_STYLES = {"strong": "bold", "faint": "dim", "good": "green", "warning": "yellow", "bad": "red"}
# The least room that wrapped text gets, however narrow the terminal is.
_NARROWEST = 18
_MOST_LISTED = 12


def draw(picture: RenderableType, *, indent: int = 0, at_least: int = 0) -> None:
    """Print anything that rich can lay out, without the spaces that it pads lines with."""
    console = Console()
    options = console.options.update_width(max(console.width, at_least) - indent)
    for line in console.render_lines(picture, options, pad=False):
        _print(Text.assemble(" " * indent, *((s.text, s.style or "") for s in line)), console)


def _print(line: Text, console: Console) -> None:
    line.rstrip()
    if console.is_terminal and not console.no_color:
        console.print(line, soft_wrap=True)
    else:
        click.echo(line.plain)


def say(
    text: str = "", tone: Tone = "plain", *, label: str = "", indent: int = 0, wrap: bool = True
) -> None:
    """A paragraph. With a label, the label gets the tone and the text hangs beside it."""
    console, style, margin = Console(), _STYLES.get(tone, ""), indent + len(label)
    room = max(console.width - margin, _NARROWEST) if wrap else sys.maxsize
    # Unlike rich's wrapping, this keeps long names and paths whole, so that they can be copied.
    lines = textwrap.wrap(printable(text), room, break_long_words=False, break_on_hyphens=False)
    lead = " " * indent + label
    for line in lines or [""]:
        _print(Text.assemble((lead, style), (line, "" if label else style)), console)
        lead = " " * margin


def table(
    header: Sequence[str] | None,
    rows: Iterable[Sequence[str]],
    *,
    indent: int = 0,
    right: Collection[int] = (),
    wrapping: int = -1,
) -> None:
    """The columns in `right` are right-aligned. Only the column `wrapping` is ever wrapped."""
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    if header:
        cells.insert(0, [Text(heading, "dim") for heading in header])
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    others = indent + sum(widths) - widths[wrapping] + 2 * (len(widths) - 1)
    widths[wrapping] = min(widths[wrapping], max(Console().width - others, _NARROWEST))
    columns = (
        Column(width=width, justify="right" if index in right else "left", overflow="fold")
        for index, width in enumerate(widths)
    )
    grid = Table.grid(*columns, padding=(0, 2, 0, 0))
    for row in cells:
        grid.add_row(*row)
    draw(grid, indent=indent, at_least=others + widths[wrapping])


def say_causes(label: str, causes: Mapping[str, Collection[tuple[str, str]]]) -> None:
    """Each cause once, and under it the names that it is about, by their namespace."""
    for cause, places in list(causes.items())[:_MOST_LISTED]:
        say(cause, "warning", label=label)
        by_namespace = defaultdict(list)
        for namespace, name in sorted(places):
            by_namespace[namespace].append(name)
        for namespace, names in list(by_namespace.items())[:_MOST_LISTED]:
            rest = f" and {len(names) - _MOST_LISTED:,} more" if names[_MOST_LISTED:] else ""
            say(f"{namespace}: {', '.join(names[:_MOST_LISTED])}{rest}", indent=2)
        if (more := len(by_namespace) - _MOST_LISTED) > 0:
            say(f"and {counted(more, 'more namespace')}", "faint", indent=2)
    if (more := len(causes) - _MOST_LISTED) > 0:
        say(f"and {counted(more, 'more reason')}", "faint")


def scope_of(namespaces: Sequence[str] | None) -> str:
    """To follow "in". None stands for all of them."""
    if not namespaces:
        return "any namespace"
    return f"the namespace{'s' * (len(namespaces) > 1)} {', '.join(namespaces)}"


def complain(message: str) -> None:
    """One unbroken line on standard error, for editors and grep."""
    click.echo(f"podfit: {printable(message)}", err=True)


def print_json(report: object) -> None:
    # In ASCII, so that no control character reaches a terminal.
    json.dump(report, sys.stdout, indent=2)
    click.echo()
