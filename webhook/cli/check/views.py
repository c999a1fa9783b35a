"""Findings, for a terminal."""

from collections import Counter
from collections.abc import Iterable

from policies.core.text import counted
from webhook.check.findings import Finding, Status
from webhook.cli.terminal import Tone, say

_TONES: dict[Status, Tone] = {"ok": "good", "skip": "faint", "warn": "warning", "FAIL": "bad"}
_STATUS_WIDTH = 6


def print_findings(findings: Iterable[Finding]) -> int:
    """Prints each as it comes, and returns how many checks failed."""
    counts: Counter[Status] = Counter()
    for status, text, advice, command in findings:
        counts[status] += 1
        say(text, _TONES[status], label=status.ljust(_STATUS_WIDTH))
        if advice:
            say(advice, indent=_STATUS_WIDTH)
        if command:
            say(command, "strong", indent=_STATUS_WIDTH + 2, wrap=False)
    failed, warned = counts["FAIL"], counts["warn"]
    summary = f"{counted(failed, 'check')} failed" if failed else "No check failed"
    say()
    say(summary + (f", with {counted(warned, 'warning')}." if warned else "."), "strong")
    return failed
