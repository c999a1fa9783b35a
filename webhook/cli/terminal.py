"""Text for people: wrapped to the terminal, coloured only there, and never read as markup."""

import json
import sys
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

import click
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from policies.core.text import counted, printable

Tone = Literal["plain", "strong", "faint", "good", "warning", "bad"]

_STYLES = {"strong": "bold", "faint": "dim", "good": "green", "warning": "yellow", "bad": "red"}
# The least room that wrapped text gets, however narrow the terminal is.
_NARROWEST = 18
_MOST_LISTED = 12


def draw(picture: RenderableType, *, indent: int = 0) -> None:
    """Print anything that rich can lay out, without the spaces that it pads lines with."""
    console = Console()
    options = console.options.update_width(console.width - indent)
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
    lead = " " * indent + label
    for line in _wrapped(printable(text), room):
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
    """The columns in `right` are right-aligned. Only the column `wrapping` is ever wrapped.

    No name is split: a cell that does not fit gets a line of its own. If the other columns do not
    fit either, each row becomes a paragraph.
    """
    cells = [list(map(printable, row)) for row in ([header, *rows] if header else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    wrapping, console = wrapping % len(widths), Console()
    room = console.width - (indent + sum(widths) - widths[wrapping] + 2 * (len(widths) - 1))
    if room < 0:
        _print_paragraphs(cells, bool(header), indent)
        return
    widths[wrapping] = min(widths[wrapping], room)

    def print_row(row: Iterable[str], style: str) -> None:
        padded = (
            " " * gap + cell if index in right else cell + " " * gap
            for index, cell in enumerate(row)
            for gap in [widths[index] - cell_len(cell)]
        )
        if (line := " " * indent + "  ".join(padded)).strip():
            _print(Text(line, style), console)

    for number, row in enumerate(cells):
        tone: Tone = "faint" if header and not number else "plain"
        text, style = row[wrapping], _STYLES.get(tone, "")
        lines = [text] if cell_len(text) <= room else _wrapped(text, max(room, _NARROWEST))
        is_apart = max(map(cell_len, lines)) > room
        if is_apart and wrapping == 0:
            say(text, tone, indent=indent)
        for index, line in enumerate([""] if is_apart else lines):
            beside = [""] * len(row) if index else row
            print_row([*beside[:wrapping], line, *beside[wrapping + 1 :]], style)
        if is_apart and wrapping > 0:
            say(text, tone, indent=indent + 2)


def _print_paragraphs(cells: Sequence[Sequence[str]], has_header: bool, indent: int) -> None:
    headings = cells[0][1:] if has_header else [""] * (len(cells[0]) - 1)
    for first, *others in cells[has_header:]:
        say(first, indent=indent)
        for heading, cell in zip(headings, others, strict=True):
            if cell:
                say(cell, "faint", label=heading and f"{heading}: ", indent=indent + 2)


def _wrapped(text: str, room: int) -> list[str]:
    """Unlike rich's wrapping, this keeps long names and paths whole, so that they can be copied."""
    return textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False) or [""]


def terminal_width() -> int:
    return Console().width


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


def scope_of(namespaces: Sequence[str] | None, selector: str | None = None) -> str:
    """To end a sentence such as "There are no pods in". None stands for all namespaces."""
    matching = f" that match {selector}" if selector else ""
    if not namespaces:
        return f"any namespace{matching}"
    named = f"the namespace{'s' * (len(namespaces) > 1)} {', '.join(namespaces)}"
    return f"{named}{matching}; -n chooses another namespace, and -A all"


def complain(message: str) -> None:
    """One unbroken line on standard error, for editors and grep."""
    click.echo(f"podfit: {printable(message)}", err=True)


def print_json(report: object) -> None:
    # In ASCII, so that no control character reaches a terminal.
    click.echo(json.dumps(report, indent=2))
