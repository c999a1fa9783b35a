"""The figures of a report, whichever source they came from. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import CPU, GIB, MEMORY, ONE
from policies.core.model.workload import Workload
from webhook.accounting.arguments import Grouping, Prices
from webhook.accounting.footprint import Category
from webhook.accounting.ledger import Ledger, Line, Measure

HOUR = 3600
NO_LABEL = "(none)"


class Hours(NamedTuple):
    cores: float = 0.0
    gib: float = 0.0

    def minus(self, other: "Hours") -> "Hours":
        return Hours(self.cores - other.cores, self.gib - other.gib)

    def cost(self, prices: Prices) -> float:
        return self.cores * prices.cpu + self.gib * prices.memory


class Figures(NamedTuple):
    """What the pods of one category reserved."""

    written: Hours
    sized: Hours
    # What each policy saved. A raise is negative.
    by_policy: dict[str, Hours]

    @property
    def saved(self) -> Hours:
        return self.written.minus(self.sized)

    @property
    def shares(self) -> list[float | None]:
        """The shares of CPU and of memory that were saved. None if nothing was written."""
        pairs = zip(self.saved, self.written, strict=True)
        return [saved / written if written else None for saved, written in pairs]

    @property
    def is_empty(self) -> bool:
        return not any((*self.written, *self.sized))


def figures_of(ledger: Ledger, category: Category) -> Figures:
    def hours(measure: Measure, policy: str = "") -> Hours:
        cores, memory = (
            ledger.lines.get(Line(category, resource, measure, policy), 0.0) / HOUR
            for resource in (CPU, MEMORY)
        )
        return Hours(cores, memory * ONE / GIB)

    policies = sorted({line.policy for line in ledger.lines if line.category == category} - {""})
    by_policy = {each: hours("lowered", each).minus(hours("raised", each)) for each in policies}
    return Figures(hours("written"), hours("sized"), {p: h for p, h in by_policy.items() if any(h)})


class NodeSize(NamedTuple):
    """What a node can allocate."""

    cores: float
    gib: float

    def needed(self, hours: Hours) -> tuple[float, str]:
        """The node-hours that this much would fill, and the resource that would fill them."""
        return max((hours.cores / self.cores, CPU), (hours.gib / self.gib, MEMORY))

    def hours_saved(self, figures: Figures) -> float:
        """Saving CPU frees no node while memory fills it, and the other way round."""
        return self.needed(figures.written)[0] - self.needed(figures.sized)[0]


def commonest_size(nodes: Iterable[Capacity]) -> NodeSize | None:
    # Nodes of one type differ by a few pages of memory.
    sizes = Counter(NodeSize(each.cores, round(each.gib, 1)) for each in nodes)
    return max(filter(all, sizes), key=lambda size: (sizes[size], size), default=None)


class Group(NamedTuple):
    name: str
    # Only a workload has one.
    namespace: str = ""


def group_of(
    grouping: Grouping, namespace: str, workload: Workload, *labels: Mapping[str, str]
) -> Group:
    """`labels` are the pod's, and then its namespace's."""
    if grouping.by == "workload":
        return Group(str(workload), namespace)
    if grouping.by == "label":
        return Group(next(filter(None, (each.get(grouping.label) for each in labels)), NO_LABEL))
    return Group(namespace)


def label_warnings(grouping: Grouping, names: Iterable[str]) -> list[str]:
    """A misspelt label would otherwise pass for a cluster with one team."""
    if set(names) != {NO_LABEL}:
        return []
    return [f"none of these pods, and none of their namespaces, has the label {grouping.label}"]


@dataclass
class Savings:
    source: Literal["pods", "prometheus"]
    grouping: Grouping
    # The time that was asked about, in seconds since 1970.
    since: float
    until: float
    # For how many of those seconds the source has anything to say.
    covered: float = 0.0
    groups: defaultdict[Group, Ledger] = field(default_factory=lambda: defaultdict(Ledger))
    node: NodeSize | None = None
    prices: Prices | None = None
    # By `namespace/name`, why a pod's record was not counted. Prometheus knows no names.
    misfits: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def total(self) -> Ledger:
        total = Ledger()
        for ledger in self.groups.values():
            total.add(ledger)
        return total

    def rows(self, category: Category) -> list[tuple[Group, Figures]]:
        """Every group, with the largest saving first."""
        rows = [(group, figures_of(ledger, category)) for group, ledger in self.groups.items()]
        return sorted(rows, key=lambda row: (Hours().minus(row[1].saved), row[0]))

    def nodes_saved(self, figures: Figures) -> float | None:
        """On average, over the time that is covered."""
        if not self.node or not self.covered:
            return None
        return self.node.hours_saved(figures) * HOUR / self.covered
