"""Times and durations, as Kubernetes and people write them. Both are counted in seconds."""

import re
from datetime import UTC, datetime

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.text import quoted

DAY = 86400
_UNIT_SECONDS = {"w": 7 * DAY, "d": DAY, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,9})?) *(ms|[wdhms]) *")


def read_time(text: str) -> float:
    """Unix time. The API server accepts times that Python cannot hold, such as the year 0."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, TypeError, OverflowError):
        raise UnreadableError(f"{quoted(text)} is not a usable time") from None


def usable_time(holder: Json, key: str) -> float | None:
    """None for a time that is missing or unusable, or the zero that stands for none."""
    try:
        return max(read_time(holder.get(key) or ""), 0) or None
    except UnreadableError:
        return None


def format_time(time: float, timespec: str = "seconds") -> str:
    """A Lease's times must have the timespec `microseconds`."""
    return datetime.fromtimestamp(time, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def read_duration(text: str, examples: str = "90s or 5m") -> float:
    """From a duration as Go or Prometheus writes it. Raises ValueError."""
    spelt = "0s" if text == "0" else text.strip().lower()
    if not spelt or _PART.sub("", spelt):
        raise ValueError(f"{quoted(text)} is not a duration, such as {examples}")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(spelt))
