"""Requests that a system has divided over a pod's steps, as Tekton does.

A step of a task that requests 4Gi over 8 steps arrives requesting 512Mi, but may use all 4Gi while
it is its turn. So policies are shown the undivided amounts. If one changes a step's request, the
largest result is divided over the steps again.
"""

from collections.abc import Collection, Mapping

from policies.core.model.pod import Pod
from policies.core.model.quantity import format_quantity, smallest_step
from policies.core.model.resources import Field
from policies.core.plugin.plan import Proposal
from policies.core.systems.system import Division


def undivided(pod: Pod, divisions: Mapping[str, Division]) -> Pod:
    """The pod as policies see it."""
    return pod.resized(
        {
            Field(name, "requests", resource): min(need, pod.by_name[name].limit(resource) or need)
            for resource, division in divisions.items()
            for name, need in division.needs.items()
        }
    )


def divided_again(
    pod: Pod,
    proposals: Mapping[Field, Proposal],
    divisions: Mapping[str, Division],
    skipped: Collection[str],
) -> tuple[dict[Field, Proposal], dict[str, Division]]:
    """Proposals made for the undivided pod as proposals for this one, and the steps' new needs."""
    translated, changed = dict(proposals), {}
    for resource, division in divisions.items():
        requests = {}
        for name, need in division.needs.items():
            limit = Field(name, "limits", resource)
            if limit in proposals and need != pod.by_name[name].request(resource):
                translated[limit] = _naming_the_need(proposals[limit], need, resource, division)
            if name not in skipped and (new := proposals.get(limit._replace(side="requests"))):
                requests[name] = new
        if requests:
            needs = {**division.needs} | {name: new.amount or 0 for name, new in requests.items()}
            changed[resource] = division._replace(needs=needs)
            peak = format_quantity(max(needs.values()), resource)
            for name, share in _shares(pod, resource, needs, skipped).items():
                cause = requests[name].why if name in requests else "another step's request changed"
                why = f"{cause}; the steps share the largest result, {peak}, as Tekton had them do"
                translated[field := Field(name, "requests", resource)] = Proposal(share, why)
                if share == pod.amount(field):
                    del translated[field]
    return translated, changed


def _naming_the_need(proposal: Proposal, need: int, resource: str, division: Division) -> Proposal:
    verb = "divided" if division.is_certain else "may have divided"
    whole = format_quantity(need, resource)
    return proposal._replace(why=f"{proposal.why} (Tekton {verb} {whole} over the steps)")


def _shares(
    pod: Pod, resource: str, needs: Mapping[str, int], skipped: Collection[str]
) -> dict[str, int]:
    """The largest need, divided in proportion over the steps that may be changed."""
    free = {name: need for name, need in needs.items() if name not in skipped}
    kept = sum(pod.by_name[name].request(resource) or 0 for name in needs if name in skipped)
    weight, unit = sum(free.values()), smallest_step(resource)
    total = min(max(max(needs.values()) - kept, 0), weight)
    shares = {name: total * need // (weight or 1) // unit * unit for name, need in free.items()}
    shares[max(free, key=free.__getitem__)] += total - sum(shares.values())
    return shares
