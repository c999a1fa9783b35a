"""A request for one container and resource, with the reason for it."""

from typing import NamedTuple


class Choice(NamedTuple):
    """Each bound that moves the amount adds its reason, so the last one is what decided."""

    # None leaves the request as it is.
    amount: int | None
    why: str

    def at_least(self, floor: int | None, why: str) -> "Choice":
        raises = self.amount is not None and floor is not None and floor > self.amount
        return self._moved(floor, why) if raises else self

    def at_most(self, ceiling: int | None, why: str) -> "Choice":
        """A ceiling of 0 or None is none."""
        lowers = self.amount is not None and ceiling and ceiling < self.amount
        return self._moved(ceiling, why) if lowers else self

    def _moved(self, amount: int | None, why: str) -> "Choice":
        return Choice(amount, f"{self.why.partition('; ')[0]}; {why}")
