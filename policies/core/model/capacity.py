"""An amount of CPU together with an amount of memory."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from policies.core.model.quantity import CPU, GIB, LARGEST_EXACT, MEMORY, MIB, ONE, format_quantity
from policies.core.model.spare import SPARE_CPU, SPARE_MEMORY


class Capacity(NamedTuple):
    """In thousandths of a core and of a byte. Arithmetic treats the two separately."""

    cpu: int = 0
    memory: int = 0

    @classmethod
    def of(cls, amounts: Mapping[str, int]) -> "Capacity":
        return cls(amounts.get(CPU, 0), amounts.get(MEMORY, 0)).at_most(_MOST)

    @classmethod
    def of_spare(cls, amounts: Mapping[str, int]) -> "Capacity":
        cpu, memory = (amounts.get(name, 0) // ONE for name in (SPARE_CPU, SPARE_MEMORY))
        return cls(cpu, memory * MIB).at_most(_MOST)

    @classmethod
    def total(cls, parts: Iterable["Capacity"]) -> "Capacity":
        return sum(parts, NOTHING)

    @property
    def cores(self) -> float:
        return self.cpu / ONE

    @property
    def gib(self) -> float:
        return self.memory / GIB

    def as_spare(self) -> dict[str, str]:
        return {SPARE_CPU: str(self.cpu), SPARE_MEMORY: str(self.memory // MIB)}

    def __add__(self, other: "Capacity") -> "Capacity":  # type: ignore[override]
        return Capacity(self.cpu + other.cpu, self.memory + other.memory)

    def __sub__(self, other: "Capacity") -> "Capacity":
        return Capacity(self.cpu - other.cpu, self.memory - other.memory)

    def __mul__(self, share: Fraction) -> "Capacity":  # type: ignore[override]
        times, over = share.as_integer_ratio()
        return Capacity(self.cpu * times // over, self.memory * times // over)

    def at_least(self, floor: "Capacity") -> "Capacity":
        return Capacity(max(self.cpu, floor.cpu), max(self.memory, floor.memory))

    def at_most(self, ceiling: "Capacity") -> "Capacity":
        return Capacity(min(self.cpu, ceiling.cpu), min(self.memory, ceiling.memory))

    def covers(self, other: "Capacity") -> bool:
        return self.cpu >= other.cpu and self.memory >= other.memory

    def in_whole_units(self) -> "Capacity":
        """Rounded down to whole MiB, the unit of spare memory."""
        return Capacity(self.cpu, self.memory // MIB * MIB)

    def __bool__(self) -> bool:
        """Whether there is some of either."""
        return self.cpu > 0 or self.memory > 0

    def __str__(self) -> str:
        parts = {
            f"{format_quantity(self.cpu, CPU)} CPU": self.cpu,
            f"{in_mib(self.memory)}Mi of memory": self.memory,
        }
        return " and ".join(text for text, amount in parts.items() if amount) or "nothing"


NOTHING = Capacity()
# A node's size can be written as 1e400, which neither a metric nor a float can hold.
_MOST = Capacity(LARGEST_EXACT, LARGEST_EXACT)


def in_mib(amount: int | None) -> int:
    """Rounded up."""
    return -(-(amount or 0) // MIB)
