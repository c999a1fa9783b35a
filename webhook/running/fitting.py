"""How much of a resize the API server, the quotas and the pod's node have room for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from policies.core.apiserver.quotas import Quota
from policies.core.apiserver.refusal import Refusal
from policies.core.apiserver.surroundings import Surroundings
from policies.core.engine.review import Engine
from policies.core.guard.fitting import Fit, Guard, Safeguards
from policies.core.guard.headroom import Headroom
from policies.core.model.capacity import Capacity
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import Field
from policies.core.stored.pod import StoredPod
from webhook.accounting.footprint import requests_of


def without_charge_of(pod: Pod, surroundings: Surroundings) -> Surroundings:
    """The surroundings that a running pod's replacement meets, once its own share is free."""

    def freed(quota: Quota) -> Quota:
        charges = quota.charges(pod)
        allowances = (a._replace(used=max(a.used - charges.get(a, 0), 0)) for a in quota.allowances)
        return quota._replace(allowances=tuple(allowances))

    if not surroundings.quotas:
        return surroundings
    return replace(surroundings, quotas=tuple(map(freed, surroundings.quotas)))


def fitted(
    pod: Pod,
    requests: Mapping[Field, int],
    around: Surroundings,
    headroom: Callable[[Pod], Iterable[Refusal]] | None = None,
) -> Fit:
    """As near to these requests as the guard allows, with the same limits and QoS class."""
    if not requests:
        return Fit(pod, {})
    return Guard(pod, around, pod.qos_class, Safeguards(tuple, Fraction(1), headroom)).fit(requests)


def fitted_to_room(
    stored: StoredPod,
    requests: Mapping[Field, int],
    engine: Engine,
    around: Surroundings,
    free: Capacity | None,
) -> Fit:
    """`free` is what no pod requests on its node, or None to leave that to the kubelet."""
    pod, written = stored.pod, stored.written
    around, before = without_charge_of(pod, around), requests_of(pod)
    # A pod is owed what it was written with. Only a raise beyond that must leave room for others.
    owed = pod.resized({f: max(pod.amount(f) or 0, written.amount(f) or 0) for f in requests})
    quota_share = engine.settings_of(written, around).pod_wide.quota_share
    headroom = Headroom([owed], around, quota_share, lambda unfolded: unfolded)

    def refusals(after: Pod) -> Iterator[Refusal]:
        yield from headroom.refusals(after)
        extras = requests_of(after) - before
        for resource, extra, room in zip(
            (CPU, MEMORY), extras, extras if free is None else free, strict=True
        ):
            if extra > max(room, 0):
                yield Refusal(f"its node has no room for more {resource}", resource)

    return fitted(pod, requests, around, refusals)
