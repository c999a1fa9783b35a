"""The geometry of a chart of one container's use against its requests."""

from datetime import UTC, datetime
from typing import NamedTuple

from policies.core.model.times import DAY
from webhook.report.model import Sizing

# In the units of the SVG, which are about pixels. The labels stand right of the plot.
WIDTH, HEIGHT, PLOT_WIDTH, TOP, FLOOR = 420, 138, 300, 10, 118
_LEAST_SLOTS = 7
_LINE_HEIGHT = 14
# A written request that is more times above all else would flatten the bars.
_MOST_TIMES = 5


class Level(NamedTuple):
    """A request, as a line across the chart."""

    name: str
    amount: int
    y: float
    label_y: float


class Chart(NamedTuple):
    # SVG paths, with a bar for each day or run that was measured wholly, or only in part.
    whole: str
    partial: str
    levels: list[Level]
    # What to write under the first and the last bar, and where the first one starts.
    first: str
    last: str
    left: float
    # If the written request is off the scale, how far it is above all else. Otherwise 0.
    times_higher: int


def chart_of(sizing: Sizing, *, daily: bool) -> Chart | None:
    """The scale starts at zero. A day that has no measurement is a gap."""
    if not (points := sizing.points):
        return None
    requests = {"written": sizing.written}
    if sizing.now not in (sizing.written, sizing.new):
        requests["now"] = sizing.now
    if sizing.new != sizing.written:
        requests["new"] = sizing.new
    others = (each or 0 for name, each in requests.items() if name != "written")
    highest, written = max(1, *(each.used for each in points), *others), sizing.written or 0
    times_higher = round(written / highest) if written > _MOST_TIMES * highest else 0
    top = highest * 1.5 if times_higher else max(highest, written)

    def y(amount: int) -> float:
        return round(FLOOR - (FLOOR - TOP) * min(amount / top, 1), 1)

    places = [each.end // DAY for each in points] if daily else list(range(len(points)))
    slot = PLOT_WIDTH / max(places[-1] - places[0] + 1, _LEAST_SLOTS)
    lefts = [round(PLOT_WIDTH - (places[-1] - place + 1) * slot, 1) for place in places]
    paths = {True: "", False: ""}
    for left, point in zip(lefts, points, strict=True):
        # Use that is too small to see must not look like a gap.
        height = min(y(point.used), FLOOR - 1.5)
        paths[point.is_whole] += f"M{left:g} {FLOOR}V{height:g}h{slot * 0.8:.3g}V{FLOOR}z"

    levels: list[Level] = []
    for amount, name in sorted((each, name) for name, each in requests.items() if each):
        below = levels[-1].label_y - _LINE_HEIGHT if levels else FLOOR
        levels.append(Level(name, amount, y(amount), min(y(amount), below)))
    # Labels that were pushed over the top move down together.
    shift = max([0, *(TOP - each.label_y for each in levels)])
    levels = [each._replace(label_y=round(each.label_y + shift, 1)) for each in levels]
    first, last = (_date(points[at].end) for at in (0, -1))
    return Chart(
        paths[True], paths[False], levels, first * (first != last), last, lefts[0], times_higher
    )


def _date(seconds: int) -> str:
    time = datetime.fromtimestamp(seconds, UTC)
    return f"{time.day} {time:%b}"
