"""What a check has found."""

from typing import Literal, NamedTuple

Status = Literal["ok", "skip", "warn", "FAIL"]


class Finding(NamedTuple):
    status: Status
    text: str
    # What to do about it, and a command that does or starts that.
    advice: str = ""
    command: str = ""
