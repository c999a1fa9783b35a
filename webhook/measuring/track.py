"""The samples of one container of a run that has yet to end, in bounded memory."""

import operator
from array import array

from webhook.measuring.source import Sample, Samples

_MOST_SAMPLES = 64
# Each sample is a time, a window, millicores and MiB.
_WIDTH = 4


class Track:
    """When it is full, it keeps every other sample of CPU, and the larger of each two of memory."""

    __slots__ = ("_first", "_longest_gap", "_origin", "_since_kept", "_stride", "_values")

    def __init__(self, origin: float) -> None:
        # Times are kept as offsets, which 32-bit floats hold precisely enough.
        self._origin = origin
        self._values = array("f")
        self._first = self._longest_gap = 0.0
        # How many polls each kept sample stands for, and how many the last one has had.
        self._stride = self._since_kept = 1

    def add(self, at: float, window: float, cpu: float, memory: float) -> None:
        values, new = self._values, array("f", (at - self._origin, window, cpu, memory))
        if values and new[0] <= values[-_WIDTH]:
            return
        if values:
            self._longest_gap = max(self._longest_gap, new[0] - values[-_WIDTH])
        else:
            self._first = new[0]
        if self._since_kept < self._stride:
            self._since_kept += 1
            new[3] = max(new[3], values[-1])
            values[-_WIDTH:] = new
            return
        if len(values) == _MOST_SAMPLES * _WIDTH:
            self._thin()
        self._since_kept = 1
        self._values += new

    def samples(self, interval: float) -> Samples:
        values = self._values[:]
        times = [self._origin + offset for offset in values[::_WIDTH]]
        windows = values[1::_WIDTH]
        cpu = list(map(Sample, times, windows, values[2::_WIDTH]))
        usual = patience(max(windows), interval)
        # Each kept sample is the highest since the one before it, so the gaps are told separately.
        spans = map(operator.sub, times, [self._origin + self._first, *times])
        memory = list(map(Sample, times, spans, values[3::_WIDTH]))
        return Samples(cpu, memory, usual, has_gap=self._longest_gap > usual)

    def _thin(self) -> None:
        """Another thread may be reading the samples, so they are replaced all at once."""
        old, thinned = self._values, array("f")
        for first in range(0, len(old), 2 * _WIDTH):
            second = old[first + _WIDTH : first + 2 * _WIDTH]
            second[3] = max(second[3], old[first + 3])
            thinned += second
        self._values = thinned
        self._stride *= 2


def patience(window: float, interval: float) -> float:
    """A sample waits for the metrics server and then for podfit, and either may miss one."""
    return 2 * (window + interval) + 2
