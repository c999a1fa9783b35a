"""Which usage history a pod gets in a preview."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Outcome
from policies.core.model.lookups import Key
from policies.right_size import RightSize
from policies.right_size.learned import Learned
from policies.right_size.stored import KIND

# By the namespace and name that they would have as UsageHistories.
Histories = Mapping[tuple[str, str], Learned]


def with_histories(around: Surroundings, preferred: Histories) -> Surroundings:
    """A pod that is created again gets today's history, whichever revision its record names."""
    stored = around.providers[KIND]

    def provide(namespace: str, key: Key[Any]) -> Any:
        if learned := preferred.get((namespace, key.name)):
            return (learned,)
        return stored(namespace, key._replace(uid=""))

    return replace(around, providers={**around.providers, KIND: provide})


def why_not_right_sized(outcome: Outcome) -> str | None:
    """The first reason that right-size gives, if it is on and changes nothing in the pod."""
    if any(each.policy == RightSize.name for each in outcome.record.changes):
        return None
    return next((w.why for w in outcome.record.withheld if w.policy == RightSize.name), None)
