"""Quotas over many pods. The engine sees one pod at a time, and each may fit on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from policies.core.apiserver.quotas import Allowance
from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine
from policies.core.model.pod import Pod
from policies.core.model.spare import SPARE
from policies.core.model.workload import Workload
from webhook.preview.sizes import readable


class Replicas(NamedTuple):
    """The pods of one workload that are alike, before and after podfit."""

    workload: Workload
    before: Pod
    after: Pod
    pods: int = 1
    # How many of them the quotas count already, and how many more a rollout adds for a while.
    running: int = 1
    surge: int = 0


@dataclass
class _Use:
    """One allowance of one quota, as pods are added to it."""

    before: int
    after: int
    # Whether `podfit.io/quota-share` has held back a raise that a single pod would have got.
    held_back: bool = False
    # What the largest rollout needs. Rollouts are assumed to take turns.
    surge: tuple[int, Workload] | None = None

    def add(self, old: int, new: int, pods: Replicas, ceiling: int | None, used: int) -> None:
        """Each pod costs `old` as written, and `new` while the use stays within `ceiling`."""
        rise, added = (new - old) * pods.pods, old * pods.pods - min(old * pods.running, used)
        surge = new * pods.surge
        if ceiling is not None and new > old:
            # Pods are raised as they come, and those that find the ceiling reached stay as written.
            room = max(ceiling - self.after, 0)
            if pods.running:
                allowed = max(room - added, 0)
            else:
                allowed = room // new * (new - old) + max(room % new - old, 0)
            self.held_back |= allowed < rise
            rise, surge = min(rise, allowed), old * pods.surge
        self.before += added
        self.after += added + rise
        if surge:
            self.surge = max(self.surge or (0, pods.workload), (surge, pods.workload))


class QuotaForecast:
    """How full each quota is before and after podfit, over all the pods that are added."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # By namespace, quota and allowance.
        self._uses: dict[tuple[str, str, Allowance], _Use] = {}

    def add(self, around: Surroundings, pods: Replicas) -> None:
        for quota in around.quotas:
            share = self._engine.selection(around.labels).pod_wide.quota_share
            old, new = quota.charges(pods.before), quota.charges(pods.after)
            for each in old | new:
                # As in the guard: a value that the quota demands is added however full it is.
                is_free = each.resource in SPARE.values() or any(
                    each.containers_lacking(pods.before)
                )
                ceiling = None if share == 1 or is_free else int(each.hard * share)
                key = around.namespace, quota.name, each
                use = self._uses.setdefault(key, _Use(each.used, each.used))
                use.add(old.get(each, 0), new.get(each, 0), pods, ceiling, each.used)

    def warnings(self) -> Iterator[str]:
        for (namespace, name, allowance), use in self._uses.items():
            if use.after > use.before or use.held_back:
                yield f"ResourceQuota {namespace}/{name}: {'; '.join(_clauses(allowance, use))}"


def _clauses(allowance: Allowance, use: _Use) -> Iterator[str]:
    spelt, hard = partial(readable, resource=allowance.resource or "pods"), allowance.hard
    rise = (
        f"{allowance.key} would rise by {spelt(use.after - use.before)}, "
        f"from {spelt(use.before)} to {spelt(use.after)} of {spelt(hard)}"
    )
    if use.after <= use.before:
        yield f"{allowance.key} is at {spelt(use.after)} of {spelt(hard)}"
    elif use.after > hard:
        excess = spelt(use.after - hard)
        yield f"{rise}, {excess} too much, so some pods would get less, or be refused"
    else:
        yield f"{rise}, which leaves {spelt(hard - use.after)}"
        if use.surge and use.after + use.surge[0] > hard:
            yield (
                f"a rollout of {' '.join(use.surge[1])} needs {spelt(use.surge[0])} for its surge "
                "pods, so they would get less, or be refused"
            )
    if use.held_back:
        yield "podfit.io/quota-share ends the raises early, so some pods would stay as written"
