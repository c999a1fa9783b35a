"""What a check has found, and how that is shown."""

from typing import Literal, NamedTuple

from policies.core.text import counted
from webhook.cli.terminal import Tone, say

Status = Literal["ok", "skip", "warn", "FAIL"]

_TONES: dict[Status, Tone] = {"ok": "good", "skip": "faint", "warn": "warning", "FAIL": "bad"}
_STATUS_WIDTH = 6


class Finding(NamedTuple):
    status: Status
    text: str
    # What to do about it, and a command that does or starts that.
    advice: str = ""
    command: str = ""


def print_finding(finding: Finding) -> None:
    say(finding.text, _TONES[finding.status], label=finding.status.ljust(_STATUS_WIDTH))
    if finding.advice:
        say(finding.advice, indent=_STATUS_WIDTH)
    if finding.command:
        say(finding.command, "strong", indent=_STATUS_WIDTH + 2, wrap=False)


def print_summary(findings: list[Finding]) -> None:
    failed, warned = (
        sum(each.status == status for each in findings) for status in ("FAIL", "warn")
    )
    summary = f"{counted(failed, 'check')} failed" if failed else "No check failed"
    say()
    say(summary + (f", with {counted(warned, 'warning')}." if warned else "."), "strong")
