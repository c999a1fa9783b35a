"""Promise 6: podfit leaves alone the values that another controller depends on or writes."""

from collections.abc import Sequence

from policies.core.apiserver.surroundings import Surroundings
from policies.core.guard.reach import by_selector, from_above, other_pods_counted
from policies.core.model.autoscalers import AUTOSCALERS, Autoscaler, autoscalers_key
from policies.core.model.lookups import Key
from policies.core.model.pod import Pod
from policies.core.model.pod_sets import PodSets
from policies.core.model.resources import Field
from policies.core.model.workload import controller_of, owner_of
from policies.core.systems import origin_of
from policies.core.systems.knative import Knative
from policies.core.systems.kubernetes import Kubernetes


def autoscalers_of(pod: Pod, around: Surroundings) -> list[Autoscaler]:
    """Sorted, so that no reason depends on the order of reading."""
    if (provide := around.providers.get(AUTOSCALERS)) is None:
        return []

    def find(key: Key[Sequence[Autoscaler]]) -> Sequence[Autoscaler]:
        return provide(around.namespace, key) or ()

    owner, sets = owner_of(pod), PodSets(around.namespace, around.providers)
    own = find(autoscalers_key(owner))
    if own and not (isinstance(origin_of(pod)[0], Kubernetes | Knative) and controller_of(pod)):
        # No autoscaler can aim at a bare pod or at a CI system's job, so none is assumed.
        own = [each for each in own if each.is_known]
    if any(each.targets for each in own) and (doubt := other_pods_counted(owner, sets)):
        own = [each._replace(doubt=doubt) for each in own]
    found = (*own, *by_selector(pod, owner, sets, find), *from_above(pod, owner, sets, find))
    return sorted(found, key=lambda each: (each.kind, each.name))


def other_owner(
    field: Field, written: Pod, autoscalers: Sequence[Autoscaler], *, is_demanded: bool
) -> str | None:
    """The reason why this value is not podfit's to change, if there is one.

    A request that a quota demands is added under an HPA too, or there would be no pod to count.
    """
    container = written.by_name[field.container]
    for each in autoscalers:
        who = f"{each.kind} {each.name}"
        controls = each.controls(container, field.side, field.resource)
        is_counted = field.side == "requests" and each.divides_by(container, field.resource)
        if not controls and (is_demanded or not is_counted):
            continue
        if not each.is_known:
            return f"{each.kind}s could not be listed, and one may depend on this value"
        if each.doubt:
            return f"{who} may {'control' if controls else 'depend on'} this value: {each.doubt}"
        if controls:
            return f"{who} controls this value"
        if field.resource not in container.requests:
            return f"{who} cannot scale without this request, and one that is added could start it"
        return (
            f"{who} divides use by this request, so a change would change the number of "
            "replicas; an AverageValue target does not depend on the request"
        )
    return None
