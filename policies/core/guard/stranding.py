"""Promise 5, for single values: what would get a pod admitted that can then never run."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from policies.core.apiserver.refusal import Refusal
from policies.core.model.nodes import Node, Nodes, regular_requests
from policies.core.model.pod import Pod
from policies.core.model.quantity import MEMORY, MIB, STORAGE, format_quantity, likely_slip
from policies.core.model.resources import is_extended
from policies.core.model.spare import SPARE, as_spare
from policies.core.systems.system import Division

# The container runtime itself needs some MiB to start a process, and logs count as storage.
_LEAST_LIMITS = {MEMORY: 16 * MIB, STORAGE: MIB}


def tiny_limits(before: Pod, after: Pod) -> Iterator[Refusal]:
    for old, new in zip(before.containers, after.containers, strict=True):
        for resource, least in _LEAST_LIMITS.items():
            limit = new.limit(resource)
            if limit and limit < least and limit != old.limit(resource):
                spelt = format_quantity(least, resource)
                why = f"a container may not run at all with its {resource} limit under {spelt}"
                slip = likely_slip(old.request(resource), resource)
                yield Refusal(f"{why}, and {slip}" if slip else why, resource, new.name)


def limits_below_need(
    before: Pod, after: Pod, divisions: Mapping[str, Division]
) -> Iterator[Refusal]:
    """The API server holds a step's limit only against its share, and not against what it needs."""
    for resource, division in divisions.items():
        for name, need in division.needs.items():
            old, new = (pod.by_name[name].limit(resource) for pod in (before, after))
            if new and new < min(need, old or need):
                why = f"the {resource} limit would be below the request that Tekton has divided"
                yield Refusal(why, resource, name)


def unplaceable_in_spare_capacity(
    before: Pod, after: Pod, nodes: Nodes, node_share: Fraction
) -> Iterator[Refusal]:
    """`node_share` is the most of a node that the controller ever offers."""
    if not any(
        (new.request(spare) or 0) > (old.request(spare) or 0)
        for old, new in zip(before.containers, after.containers, strict=True)
        for spare in SPARE.values()
    ):
        return
    cause = None
    if after.is_managed_by_kueue:
        cause = "Kueue manages it, and has admitted it by its regular requests"
    elif after.spec.get("schedulingGroup"):
        cause = "it is scheduled together with a group"
    elif after.has_claims or any(map(is_extended, regular_requests(after))):
        cause = "it uses a device, and would wait for spare capacity beside a free one"
    elif nodes:
        offering = [node for node in nodes.accepting(after) if node.offers_spare]
        if not offering:
            cause = "no node that it can land on offers spare capacity"
        elif not any(_could_ever_hold(node, after, node_share) for node in offering):
            cause = "it asks for more spare capacity than an idle node would offer"
    if cause:
        yield Refusal(f"the pod stays regular, as {cause}")


def _could_ever_hold(node: Node, pod: Pod, share: Fraction) -> bool:
    requests = pod.charged("requests")
    return node.holds(regular_requests(pod)) and all(
        requests.get(spare, 0) <= as_spare(int(node.allocatable[resource] * share), resource)
        for resource, spare in SPARE.items()
        if resource in node.allocatable
    )
