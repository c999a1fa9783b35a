"""Promise 6: podfit leaves alone the values that another controller depends on or writes."""

from collections.abc import Sequence

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.autoscalers import AUTOSCALERS, Autoscaler, autoscalers_key
from policies.core.model.pod import Pod
from policies.core.model.resources import Field
from policies.core.model.workload import controller_of, owner_of
from policies.core.systems import origin_of
from policies.core.systems.knative import Knative
from policies.core.systems.kubernetes import Kubernetes


def autoscalers_of(pod: Pod, around: Surroundings) -> list[Autoscaler]:
    """Those of the pod's owner. Sorted, so that no reason depends on the order of reading."""
    provide = around.providers.get(AUTOSCALERS)
    found = provide(around.namespace, autoscalers_key(owner_of(pod))) if provide else ()
    if found and not (isinstance(origin_of(pod)[0], Kubernetes | Knative) and controller_of(pod)):
        # No autoscaler can aim at a bare pod or at a CI system's job, so none is assumed.
        found = [each for each in found if each.is_known]
    return sorted(found or (), key=lambda each: (each.kind, each.name))


def other_owner(
    field: Field, amount: int | None, written: Pod, autoscalers: Sequence[Autoscaler]
) -> str | None:
    """The reason why this value is not podfit's to change, if there is one."""
    container = written.by_name[field.container]
    for each in autoscalers:
        controls = each.controls(container, field.side, field.resource)
        # A request that is missing may be added: without it the autoscaler cannot work at all.
        adds = field.resource not in container.requests and amount
        divides = field.side == "requests" and each.divides_by(container, field.resource)
        if not each.is_known and (controls or (divides and not adds)):
            return f"{each.kind}s could not be listed, and one may depend on this value"
        if controls:
            return f"{each.kind} {each.name} controls this value"
        if divides and not adds:
            return (
                f"{each.kind} {each.name} divides use by this request, so a change would change "
                "the number of replicas; an AverageValue target does not depend on the request"
            )
    return None
