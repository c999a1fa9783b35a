"""One container's use of one resource in one run or on one day, and the line that stores it."""

import re
from typing import Literal, NamedTuple, cast

# `exact` covers the peaks between samples too. `partial` is a lower bound: the run failed, or a
# part of it was not seen. `brief` is a step or init container that ended too soon to be sampled.
Quality = Literal["sampled", "exact", "partial", "brief"]
# The kubelet refreshes its figures every 10 to 20 s, so a sample of a shorter turn may predate it.
BRIEF_SECONDS = 20

_NAMED = ("floor", "limit", "resident", "start", "total")
_LARGEST_NUMBER = 10**9 - 1
_LINE = re.compile(
    r"(\d{1,11}) (\S{1,12}) (\d{1,9}) (\d{1,9}|-)(?: (exact|partial|brief))?"
    + "".join(rf"(?: {name}=(\d{{1,9}}))?" for name in _NAMED),
    re.ASCII,
)


class Measurement(NamedTuple):
    """CPU is in millicores, and memory in MiB. A 0 in a field with a default stands for none."""

    # Unix time.
    end: int
    # Tells runs, or days, apart.
    id: str
    seconds: int
    # The peak of memory, or the 95th percentile of CPU. None if there was no sample.
    used: int | None
    quality: Quality = "sampled"
    # After an OOM kill or an eviction, the request that memory must not go below.
    floor: int = 0
    # After an OOM kill, the memory limit that the next pod should get.
    limit: int = 0
    # Of a service: its peak of memory without page cache, the CPU with which it started, and the
    # highest use of all its replicas together.
    resident: int = 0
    start: int = 0
    total: int = 0

    @property
    def is_whole(self) -> bool:
        return self.used is not None and self.quality in ("sampled", "exact")

    def line(self) -> str:
        def spelt(number: int | None) -> str:
            return "-" if number is None else str(min(max(number, 0), _LARGEST_NUMBER))

        words = [str(self.end), self.id, spelt(self.seconds), spelt(self.used)]
        if self.quality != "sampled":
            words.append(self.quality)
        words += (f"{name}={spelt(number)}" for name in _NAMED if (number := getattr(self, name)))
        return " ".join(words) + "\n"

    def merged(self, newer: "Measurement", *, is_peak: bool) -> "Measurement":
        """Two looks at one run or day. Peaks can be combined, but percentiles cannot."""
        if newer.quality == "partial":
            # A day whose later hours could not be read is no longer whole.
            best = newer if newer.end > self.end and newer.seconds else self
        else:
            best = newer if self.quality == "partial" or newer.seconds >= self.seconds else self
        uses = [each.used for each in (best, self, newer) if each.used is not None]
        return best._replace(
            end=max(self.end, newer.end),
            used=max(uses if is_peak else uses[:1], default=None),
            **{name: max(getattr(self, name), getattr(newer, name)) for name in _NAMED},
        )


def read_line(line: str) -> Measurement:
    """Raises ValueError."""
    if (match := _LINE.fullmatch(line)) is None:
        raise ValueError("a measurement is malformed")
    end, identity, seconds, used, quality, *named = match.groups("")
    return Measurement(
        int(end),
        identity,
        int(seconds),
        None if used == "-" else int(used),
        cast("Quality", quality or "sampled"),
        *(int(each or 0) for each in named),
    )
