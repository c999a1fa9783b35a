"""What the queries about runs and about services share: series, selectors and batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from policies.core.model.quantity import ONE
from webhook.cluster.prometheus import (
    MAX_QUERY_BYTES,
    PartialAnswerError,
    Prometheus,
    RefusedError,
    Series,
    one_of,
    quote,
)
from webhook.measuring.metrics_api import MOST_USE

T = TypeVar("T")
R = TypeVar("R")
# A namespace, a pod and a container.
ContainerKey = tuple[str, ...]

MEMORY_SERIES = "container_memory_working_set_bytes"
CPU_SERIES = "container_cpu_usage_seconds_total"
BY_CONTAINER = "max by (namespace, pod, container)"
MIB_BYTES = 2**20
MOST_BYTES = MOST_USE.memory // ONE
# No container has this many cores, but a counter that fell and came back seems to.
MOST_CORES = 1024
# The longest query has its selector twice.
_SELECTOR_BYTES = (MAX_QUERY_BYTES - 1500) // 2
_MOST_IN_A_BATCH = 100
_MOST_REFUSALS_IN_A_ROW = 5


class Reader:
    """Asks about the containers of some pods, and notes whether every answer was whole."""

    def __init__(
        self, prometheus: Prometheus, namespaces: Iterable[str], pods: Iterable[str]
    ) -> None:
        """`pods` are regular expressions. Every method raises PrometheusError."""
        prometheus.require_one_cluster(MEMORY_SERIES)
        self._prometheus = prometheus
        self.is_whole = True
        self.selector = (
            f"{{{prometheus.matchers}namespace=~{one_of(namespaces)},"
            f'pod=~{quote("|".join(sorted(set(pods))))},container!="",container!="POD"}}'
        )

    def series(self, expression: str, at: float) -> list[Series]:
        try:
            return self._prometheus.query(expression, at)
        except PartialAnswerError as error:
            self.is_whole = False
            return error.series

    def values(self, expression: str, at: float) -> dict[ContainerKey, float]:
        return {
            key_of(labels): points[0][1] for labels, points in self.series(expression, at) if points
        }

    def highest(self, metric: str, seconds: int, at: float, steps: str = "") -> list[Series]:
        """The most bytes in the last seconds. `steps` makes that a subquery, such as `[1d:1h]`.

        An impossible sample would hide the real peak. Leaving it out is slow, and seldom needed.
        """

        def ask(samples: str) -> list[Series]:
            highest = f"{BY_CONTAINER} (clamp_max(max_over_time({samples}), {MOST_BYTES}))"
            return self.series(f"({highest}){steps}" if steps else highest, at)

        found = ask(f"{metric}{self.selector}[{seconds}s]")
        if any(value >= MOST_BYTES for _, points in found for _, value in points):
            return ask(f"({metric}{self.selector} < {MOST_BYTES})[{seconds}s:10s]")
        return found

    def peaks(self, metric: str, seconds: int, at: float) -> dict[ContainerKey, float]:
        """In MiB."""
        found = self.highest(metric, seconds, at)
        return {key_of(labels): points[0][1] / MIB_BYTES for labels, points in found if points}

    @property
    def cores(self) -> str:
        """An expression for each container's CPU between its last two samples."""
        return f"{BY_CONTAINER} (irate({CPU_SERIES}{self.selector}[5m]) < {MOST_CORES})"


def key_of(labels: Mapping[str, str]) -> ContainerKey:
    return tuple(labels.get(name, "") for name in ("namespace", "pod", "container"))


def batches(
    items: Iterable[T], names: Callable[[T], str], most: int = _MOST_IN_A_BATCH
) -> Iterator[list[T]]:
    """As many as fit one query. `names` gives the text that an item adds to a selector."""
    batch: list[T] = []
    room = _SELECTOR_BYTES
    for item in items:
        size = len(quote(names(item)).encode())
        if batch and (size > room or len(batch) == most):
            yield batch
            batch, room = [], _SELECTOR_BYTES
        batch.append(item)
        room -= size
    if batch:
        yield batch


def halving(
    reads: Iterable[tuple[Sequence[T], Callable[[Sequence[T]], Iterable[R]]]],
    refused: Callable[[T, RefusedError], R],
) -> Iterator[R]:
    """Reads each batch, in halves if it is refused, so that one item spoils no other.

    Raises RefusedError if even single items are refused one after another.
    """
    in_a_row = 0
    for whole, read in reads:
        waiting = [whole]
        while waiting:
            batch = waiting.pop()
            try:
                found, in_a_row = list(read(batch)), 0
            except RefusedError as error:
                if middle := len(batch) // 2:
                    waiting += batch[middle:], batch[:middle]
                    continue
                found, in_a_row = [refused(batch[0], error)], in_a_row + 1
                if in_a_row > _MOST_REFUSALS_IN_A_ROW:
                    raise
            yield from found
