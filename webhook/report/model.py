"""What a report holds. Amounts are in thousandths of a core and of a byte."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.pod import Role
from policies.core.model.workload import Workload
from policies.right_size.stored import Harm
from webhook.accounting.arguments import Grouping, Prices
from webhook.report.causes import IN_USE, MARGIN, UNMEASURED, Cause


class Point(NamedTuple):
    """The use on one day or in one run."""

    end: int
    used: int
    # Whether it counts as evidence for a cut. A day that is not over does not.
    is_whole: bool
    # Whether it is a lower bound, from a run that failed or a day that could not be read whole.
    is_partial: bool = False


class Sizing(NamedTuple):
    """One container's request for one resource. None is no request, or no measurement."""

    resource: str
    written: int | None
    now: int | None
    new: int | None
    reason: str
    cause: Cause
    # The use that a size would go by, and from how many whole days or runs it is known.
    used: int | None = None
    measured: int = 0
    points: tuple[Point, ...] = ()


class SizedContainer(NamedTuple):
    name: str
    role: Role
    # Whether it is measured by the day, and not by the run.
    daily: bool
    cpu: Sizing
    memory: Sizing


class Sums(NamedTuple):
    """Over pods, of what the scheduler reserves for each."""

    pods: int = 0
    now: Capacity = NOTHING
    after: Capacity = NOTHING
    # What podfit has taken off so far, less what it has added.
    given_back: Capacity = NOTHING
    # What is still to come.
    cuts: Capacity = NOTHING
    raises: Capacity = NOTHING
    # Of the containers that were measured.
    used: Capacity = NOTHING

    @classmethod
    def total(cls, parts: Iterable["Sums"]) -> "Sums":
        return reduce(cls.plus, parts, cls())

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*map(operator.add, self, other))

    @property
    def written(self) -> Capacity:
        return self.now + self.given_back

    @property
    def to_come(self) -> Capacity:
        return self.now - self.after


@dataclass
class SizedWorkload:
    team: str
    namespace: str
    workload: Workload
    sums: Sums = field(default_factory=Sums)
    # With the number of pods that have each. During a rollout, one name can have several.
    containers: dict[SizedContainer, int] = field(default_factory=dict)
    # What `sums.after` consists of.
    held: dict[Cause, Capacity] = field(default_factory=lambda: defaultdict(Capacity))
    harm: tuple[Harm, ...] = ()
    is_rolled_back: bool = False

    @property
    def sizings(self) -> list[Sizing]:
        return [sizing for each in self.containers for sizing in (each.cpu, each.memory)]

    @property
    def is_measured(self) -> bool:
        return any(each.used is not None for each in self.sizings)

    @property
    def days(self) -> int | None:
        """The most whole days on which a container was measured. None for a job."""
        daily = (sizing for c in self.containers if c.daily for sizing in (c.cpu, c.memory))
        return max((each.measured for each in daily), default=None)

    @property
    def obstacles(self) -> list[Cause]:
        return [c for c, amount in self.held.items() if amount and c not in (IN_USE, MARGIN)]


class NodeKind(NamedTuple):
    instance_type: str
    capacity: Capacity
    today: int
    # How many are needed for the pods at their written, present and new sizes.
    as_written: int
    as_now: int
    as_sized: int


class NodeCount(NamedTuple):
    kinds: list[NodeKind]
    # The names of the nodes that the sized pods need.
    kept: list[str]
    # What the pods on these nodes that are not in the report request.
    others: Capacity
    # What no pod requests, the system's own reserve included.
    unrequested: Capacity
    # How many nodes are needed if all pods, in the report or not, get their written sizes.
    without_podfit: int
    # By `namespace/Kind/name`, how many pods would find no room at their written or new sizes.
    homeless_as_written: dict[str, int]
    homeless_as_sized: dict[str, int]

    def count(self, column: str) -> int:
        return sum(getattr(each, column) for each in self.kinds)

    def capacity(self, column: str) -> Capacity:
        return Capacity.total(each.capacity * getattr(each, column) for each in self.kinds)


class Team(NamedTuple):
    name: str
    workloads: int
    sums: Sums


@dataclass
class Report:
    # Unix time.
    made: float
    scope: str
    # Where the measurements came from, in words. Empty if there is no source.
    source: str
    grouping: Grouping
    prices: Prices | None
    workloads: list[SizedWorkload]
    # None if the nodes, or the pods on them, cannot all be read.
    nodes: NodeCount | None
    warnings: list[str]

    @cached_property
    def total(self) -> Sums:
        return Sums.total(each.sums for each in self.workloads)

    @cached_property
    def teams(self) -> list[Team]:
        by_name = defaultdict(list)
        for each in self.workloads:
            by_name[each.team].append(each.sums)
        teams = (Team(name, len(sums), Sums.total(sums)) for name, sums in by_name.items())
        return sorted(teams, key=lambda team: (-self.weight(team.sums.to_come), team.name))

    @cached_property
    def held(self) -> dict[Cause, Capacity]:
        """What the sized pods would still request, by cause, with the largest obstacle first."""
        held: dict[Cause, Capacity] = defaultdict(Capacity)
        for each in self.workloads:
            for cause, amount in each.held.items():
                held[cause] += amount
        ordered = IN_USE, MARGIN, *sorted(held, key=lambda cause: -self.weight(held[cause]))
        return {cause: held[cause] for cause in ordered if held[cause]}

    @cached_property
    def is_blind(self) -> bool:
        """Whether a saving of nothing would only mean that nothing was measured."""
        changes = self.total.cuts or self.total.raises
        return UNMEASURED in self.held and not changes and not self.total.used

    def weight(self, amount: Capacity) -> float:
        """One number for both resources: their price, or else their share of all requests."""
        if self.prices:
            return self.prices.a_month(amount)
        return sum(part / (whole or 1) for part, whole in zip(amount, self.total.now, strict=True))

    def cost(self, amount: Capacity) -> float | None:
        return self.prices.a_month(amount) if self.prices else None

    def node_cost(self, column: str, less: str | None = None) -> float | None:
        """Of the nodes in one column of the count, less those in another."""
        if not self.nodes:
            return None
        fewer = self.nodes.capacity(less) if less else NOTHING
        return self.cost(self.nodes.capacity(column) - fewer)

    @cached_property
    def team_savings(self) -> dict[str, float]:
        """The price of what each team gives back, as far as nodes could go for it."""
        if self.is_blind or (saving := self.node_cost("as_now", "as_sized")) is None:
            return {}
        whole = self.weight(self.total.to_come)
        realised = min(max(saving / whole, 0), 1) if whole else 0
        return {team.name: self.weight(team.sums.to_come) * realised for team in self.teams}

    @property
    def unrequested_saving(self) -> float:
        """The rest of the saving: a node that goes takes its unrequested room with it."""
        return (self.node_cost("as_now", "as_sized") or 0) - sum(self.team_savings.values())
