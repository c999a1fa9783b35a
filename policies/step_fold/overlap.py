"""The heaviest set of steps that can run at the same time.

That is a maximum-weight antichain. By Dilworth's theorem, its weight is what remains of the total
once every step has taken over as much as it can from steps that end before it: a maximum flow.
Sets of steps are bit masks, so a dense graph costs no more than a sparse one.
"""

from collections import deque
from collections.abc import Iterator, Sequence


def heaviest_overlap(earlier: Sequence[int] | None, weights: Sequence[int]) -> list[int]:
    """The indexes of those steps. `earlier` is as in `Steps`."""
    if earlier is None:
        return [weights.index(max(weights))]
    flow = _Handovers(earlier, weights)
    for step in range(len(weights)):
        while flow.needed[step] and flow.take_over(step):
            pass
    # The minimum cut: steps still in need, and those they could take from by way of others.
    takers, givers, _ = flow.search([step for step, need in enumerate(flow.needed) if need])
    return sorted(step for step in takers if step not in givers)


class _Handovers:
    def __init__(self, earlier: Sequence[int], weights: Sequence[int]) -> None:
        self._earlier = earlier
        self.needed = list(weights)
        self._spare = list(weights)
        self._with_spare = sum(1 << step for step, weight in enumerate(weights) if weight)
        # For each giver, how much each taker has from it.
        self._given: list[dict[int, int]] = [{} for _ in weights]

    def search(
        self, starts: Sequence[int]
    ) -> tuple[dict[int, int | None], dict[int, int], int | None]:
        """Breadth first: the takers and givers reached and from whom, and a giver with spare."""
        takers: dict[int, int | None] = dict.fromkeys(starts)
        givers: dict[int, int] = {}
        queue, seen = deque(starts), 0
        while queue:
            taker = queue.popleft()
            reached = self._earlier[taker] & ~seen
            seen |= reached
            for giver in _members(reached & self._with_spare):
                return takers, givers | {giver: taker}, giver
            for giver in _members(reached):
                givers[giver] = taker
                for rival in self._given[giver]:
                    if rival not in takers:
                        takers[rival] = giver
                        queue.append(rival)
        return takers, givers, None

    def take_over(self, step: int) -> bool:
        """Get `step` some more along a shortest path, on which rivals switch to other givers."""
        takers, givers, last = self.search([step])
        if last is None:
            return False
        gains, losses = [(last, givers[last])], []
        while (giver := takers[gains[-1][1]]) is not None:
            losses.append((giver, gains[-1][1]))
            gains.append((giver, givers[giver]))
        amount = min(self.needed[step], self._spare[last], *(self._given[g][t] for g, t in losses))
        for giver, taker in gains:
            self._given[giver][taker] = self._given[giver].get(taker, 0) + amount
        for giver, taker in losses:
            self._given[giver][taker] -= amount
            if not self._given[giver][taker]:
                del self._given[giver][taker]
        self.needed[step] -= amount
        self._spare[last] -= amount
        if not self._spare[last]:
            self._with_spare &= ~(1 << last)
        return True


def _members(mask: int) -> Iterator[int]:
    """From the highest down, so that a step turns first to those just before it."""
    while mask:
        member = mask.bit_length() - 1
        yield member
        mask ^= 1 << member
