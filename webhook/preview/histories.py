"""Which usage history a pod gets in a preview."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Outcome
from policies.core.model.lookups import Key
from policies.core.model.pod import Pod
from policies.core.model.resources import Field
from policies.core.model.workload import is_service
from policies.right_size import RightSize
from policies.right_size.estimator import Need
from policies.right_size.learned import Learned
from policies.right_size.series import Subject
from policies.right_size.stored import KIND, UNITS

# By the namespace and name that they would have as UsageHistories.
Histories = Mapping[tuple[str, str], Learned]


def with_histories(around: Surroundings, preferred: Histories) -> Surroundings:
    """A pod that is created again gets today's history, whichever revision its record names."""
    stored = around.providers[KIND]

    def provide(namespace: str, key: Key[Any]) -> Any:
        found = stored(namespace, key._replace(uid=""))
        if learned := preferred.get((namespace, key.name)):
            # Prometheus does not know of the harm that has rolled a workload back.
            return (learned._replace(harm=sum((each.harm for each in found), learned.harm)),)
        return found

    return replace(around, providers={**around.providers, KIND: provide})


def need_of(learned: Learned, written: Pod, field: Field) -> tuple[Subject, Need]:
    """What a history says of one request. The need is empty if it has not been measured."""
    service = is_service(written)
    by_the_day = service and written.by_name[field.container].role != "init"
    subject = Subject(field.container, field.resource, by_the_day)
    is_usable = not learned.why_unusable(service=service)
    return subject, (learned.need(subject, written.amount(field)) if is_usable else None) or Need()


def used_of(need: Need, resource: str) -> int | None:
    """The amount that a size goes by: the peak of memory, or the 95th percentile of CPU."""
    return need.used * UNITS[resource] if need.measured or need.used else None


def why_not_right_sized(outcome: Outcome) -> str | None:
    """The first reason that right-size gives, if it is on and changes nothing in the pod."""
    if any(each.policy == RightSize.name for each in outcome.record.changes):
        return None
    return next((w.why for w in outcome.record.withheld if w.policy == RightSize.name), None)
