"""Requests under which a HorizontalPodAutoscaler decides as it did with the written ones.

It wants `use of all replicas / (request x target)` replicas. That use does not depend on their
number, so nothing feeds back.
"""

import sys
from collections.abc import Mapping, Sequence
from fractions import Fraction

from policies import Autoscaler, Container, Pod, format_quantity, scale_up
from policies.right_size.choice import Choice

# The known peak, and a tenth more, must fit the fewest replicas. Twice the peak must fit the most.
_AT_FEWEST, _AT_MOST = Fraction(11, 10), Fraction(2)


def peak_key(container: str, resource: str) -> str:
    """Where the record notes the peak of all replicas, from which the bounds can be checked."""
    return f"peak/{container}/{resource}"


def within_bounds(
    choices: Mapping[str, Choice],
    resource: str,
    pod: Pod,
    as_written: Pod,
    totals: Mapping[str, int],
    autoscalers: Sequence[Autoscaler],
) -> dict[str, Choice]:
    """`totals` has, by container, the highest use of all replicas together, or 0 if not known."""
    bounded = dict(choices)
    for autoscaler in autoscalers:
        for target in autoscaler.targets:
            counted = [each for each in pod.containers if target.counts(each, resource)]
            written = {each.name: _ceiling(each, as_written, resource) for each in counted}
            for name, floor in _floors(
                written, totals, resource, autoscaler, target.percent
            ).items():
                if floor.amount is None and bounded[name].amount is not None:
                    bounded[name] = floor
                above = f"{autoscaler.kind} {autoscaler.name} would scale in with a larger request"
                bounded[name] = bounded[name].at_least(*floor).at_most(written[name], above)
    return bounded


def _ceiling(container: Container, as_written: Pod, resource: str) -> int:
    """The written request. One that was added because a quota demands it is only a guess."""
    request = container.request(resource) or 0
    if request and resource not in as_written.by_name[container.name].requests:
        return container.limit(resource) or sys.maxsize
    return request


def _floors(
    written: Mapping[str, int],
    totals: Mapping[str, int],
    resource: str,
    autoscaler: Autoscaler,
    percent: int,
) -> dict[str, Choice]:
    """For the containers whose requests one target adds up."""
    who = f"{autoscaler.kind} {autoscaler.name}"
    if not all(written.values()) or percent <= 0:
        why = f"{who} cannot scale on {resource} as the pod is written, and a change could start it"
        return dict.fromkeys(written, Choice(None, why))
    if not all(totals[name] for name in written):
        why = f"{who} divides use by this request, and the use of all replicas is not known yet"
        return dict.fromkeys(written, Choice(None, why))
    peak = sum(totals[name] for name in written)
    spelt = f"the peak of all replicas ({format_quantity(peak, resource)})"
    fewest, most = autoscaler.min_replicas, autoscaler.max_replicas
    share, why = max(
        (_AT_FEWEST / fewest, f"{spelt} must fit {who}'s minimum of {fewest} at {percent}%"),
        (_AT_MOST / most, f"twice {spelt} must fit {who}'s maximum of {most} at {percent}%"),
    )
    factor = share * 100 / percent
    floors = {
        name: min(scale_up(totals[name], factor, resource), written[name]) for name in written
    }
    # What a container cannot hold within its written request, the others hold for it.
    for name in sorted(written, key=lambda name: floors[name] - written[name]):
        lacking = max(scale_up(peak, factor, resource) - sum(floors.values()), 0)
        floors[name] = min(floors[name] + lacking, written[name])
    return {name: Choice(floor, why) for name, floor in floors.items()}
