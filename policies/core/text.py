"""Quoting other people's text in messages."""

import difflib
from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters: they drive terminals, and make a warning vanish."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quoted(value: object) -> str:
    return f"'{printable(shortened(str(value), 80))}'"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    spellings = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), spellings, n=1)
    return spellings[matches[0]] if matches else None


def advice(word: str, choices: Iterable[str]) -> str:
    """The likeliest intended spelling, or else all of them."""
    choices = list(choices)
    if match := nearest(word, choices):
        return f"did you mean {match}?"
    return f"use one of {', '.join(choices)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
