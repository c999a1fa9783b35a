"""The values that a pod cannot run without. They are set where nothing else may be."""

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.pod import Amounts, Pod
from policies.core.model.resources import SIDES, Field


def demanded_by_quotas(pod: Pod, around: Surroundings) -> set[Field]:
    """The missing values for which a quota would refuse the pod. A limit needs a request too."""
    fields = (
        Field(name, side, allowance.resource or "")
        for quota in around.quotas
        if quota.covers(pod)
        for allowance in quota.allowances
        for name in allowance.containers_lacking(pod)
        for side in SIDES
        if side in ("requests", allowance.side)
    )
    return {each for each in fields if each.resource not in _values(pod, each)}


def _values(pod: Pod, field: Field) -> Amounts:
    return pod.by_name[field.container].side(field.side)
