"""The proposals that are withheld outright, before any attempt to fit them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from policies.core.guard.necessities import demanded_by_quotas
from policies.core.guard.operators import why_left_to
from policies.core.guard.owners import other_owner
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.pod import Pod
from policies.core.model.quantity import LARGEST_EXACT
from policies.core.model.resources import SIDES, Field
from policies.core.plugin.context import Context
from policies.core.plugin.plan import Proposal


class Exemption(NamedTuple):
    field: Field
    why: str
    warn: bool


def exemptions(
    pod: Pod,
    proposals: Mapping[Field, Proposal],
    context: Context,
    autoscalers: Sequence[Autoscaler],
    operator: str | None,
) -> Iterator[Exemption]:
    """`operator` is the kind of an owner that the pod is left to."""
    demanded = demanded_by_quotas(pod, context.surroundings) if autoscalers or operator else ()
    too_large = {
        resource
        for holder in pod.by_name.values()
        for values in (holder.requests, holder.limits)
        for resource, amount in values.items()
        if amount > LARGEST_EXACT
    } | {f.resource for f, proposal in proposals.items() if (proposal.amount or 0) > LARGEST_EXACT}
    for field in proposals:
        is_demanded = field in demanded
        if why := context.why_skipped(pod.by_name[field.container]):
            yield Exemption(field, why, warn=False)
        elif operator and not is_demanded:
            yield Exemption(field, why_left_to(operator), warn=True)
        elif why := other_owner(field, context.written, autoscalers, is_demanded=is_demanded):
            yield Exemption(field, why, warn=True)
        elif field.resource in too_large:
            why = "an amount is too large for the API server to compare exactly"
            yield Exemption(field, why, warn=True)
        elif context.surroundings.limit_ranges and _awaits_default(field, context):
            yield Exemption(field, "a LimitRange has yet to fill in its default", warn=False)


def _awaits_default(field: Field, context: Context) -> bool:
    """True of a container that a webhook has just added. A second call finds it filled in."""
    container = context.written.by_name[field.container]
    return any(
        field.resource not in container.side(side)
        and context.surroundings.defaults(side, field.resource)
        for side in SIDES
    )
