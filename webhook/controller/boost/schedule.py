"""Reads from a boosted pod when its boost is to end, and which resize ends it."""

import math
from typing import Literal, NamedTuple

from policies import CPU, Pod, format_quantity
from policies.core.model.parsing import UnreadableError
from policies.core.record.annotation import RECORD_ANNOTATION, Change
from policies.core.settings.selection import PREFIX
from policies.core.stored.pod import BoostEnd, StoredPod
from policies.startup_boost import StartupBoost, restarts_on_resize
from webhook.cluster.api import Object
from webhook.controller.boost.progress import StillBoosted, still_boosted
from webhook.controller.objects import Ref, read_ref
from webhook.controller.pod_writer import resize_spec

BOOSTED_LABEL = f"{PREFIX}{StartupBoost.marker}"


class Boost(NamedTuple):
    """One version of a boosted pod, reduced to what it takes to end the boost."""

    pod: Ref
    # Writes are conditional on this, so that they never undo what somebody else has just done.
    version: str
    # Unix time. Infinite while the pod waits for a kubelet and there is nothing to take back.
    ends_at: float
    reason: Literal["ready", "timeout", "left-alone"]
    # For the Event that is written when the boost has ended.
    message: str
    # The spec for `pods/resize`, or None if nothing is left to resize.
    resize: Object | None = None
    # A smaller resize to try first, which lets a pod that waits for a node keep its higher limits.
    requests_only: Object | None = None
    on_node: StillBoosted | None = None


def read_boost(stored: StoredPod) -> Boost | None:
    """None if the pod is not boosted or is terminating. Its label and record may be forged."""
    metadata = stored.metadata
    if BOOSTED_LABEL not in metadata.get("labels", ()) or metadata.get("deletionTimestamp"):
        return None
    boost = Boost(
        read_ref("Pod", stored.manifest), metadata["resourceVersion"], 0, "left-alone", ""
    )
    try:
        changes, end = _recorded(stored)
    except UnreadableError:
        # The record may be sound, so the label stays until the pod can be read.
        raise
    except ValueError as error:
        message = f"Not resized back, as its annotation {RECORD_ANNOTATION} is unusable: {error}"
        return boost._replace(message=message)
    pod = stored.pod
    boosted = [each for each in changes if pod.amount(each.field) != each.old]
    if boosted and _resized_by_others(stored, boosted):
        return boost._replace(message="Not resized back, as somebody else has resized the pod")
    boost = boost._replace(ends_at=end.at, reason="timeout", resize=_resize_spec(pod, boosted))
    if not stored.status.is_started:
        message = f"The pod has waited {end.timeout_seconds}s for a node: {_sizes(changes)}"
        return _while_waiting(boost._replace(message=message), pod, boosted)
    boost = boost._replace(on_node=still_boosted(stored, changes))
    if not end.is_timeout:
        return boost._replace(reason="ready", message=f"The pod has started: {_sizes(changes)}")
    message = f"The boost has timed out after {end.timeout_seconds}s: {_sizes(changes)}"
    return boost._replace(message=message)


def _recorded(stored: StoredPod) -> tuple[list[Change], BoostEnd]:
    """Raises ValueError, with the reason, unless undoing the boost only lowers CPU."""
    pod = stored.pod
    if RECORD_ANNOTATION not in pod.annotations:
        raise ValueError("it is missing")
    if not (changes := [each for each in stored.applied if each.policy == StartupBoost.name]):
        raise ValueError(stored.believed.misfit or "it records no boost")
    if pod.is_windows or pod.pod_level is not None:
        raise ValueError("it records a boost of a pod that cannot be resized")
    for (name, _, resource), old, *_ in changes:
        container = pod.by_name[name]
        # A limit of 0 would be no limit at all.
        if container.role == "init" or restarts_on_resize(container) or resource != CPU or not old:
            raise ValueError("it records a change that is not a boost")
    if (end := stored.boost_end) is None:
        raise ValueError("it does not say when the boost ends")
    return changes, end


def _resized_by_others(stored: StoredPod, boosted: list[Change]) -> bool:
    """Values that were not boosted may have moved so that the API server refuses the way back."""
    reverted = stored.unboosted
    return (
        any(stored.pod.amount(each.field) != each.new for each in boosted)
        or reverted.qos_class != stored.pod.qos_class
        or any((c.request(CPU) or 0) > (c.limit(CPU) or math.inf) for c in reverted.containers)
    )


def _while_waiting(boost: Boost, pod: Pod, boosted: list[Change]) -> Boost:
    """No kubelet has the pod, so only what may be keeping it from a node is taken back."""
    requests = [each for each in boosted if each.field.side == "requests"]
    awaits_room = not pod.spec.get("nodeName") and not pod.spec.get("schedulingGates")
    if boosted and not (requests and awaits_room):
        return boost._replace(ends_at=math.inf)
    # A Guaranteed pod's limits must follow its requests, since a resize cannot change the class.
    if requests != boosted and pod.qos_class != "Guaranteed":
        return boost._replace(requests_only=_resize_spec(pod, requests))
    return boost


def _sizes(changes: list[Change]) -> str:
    return ", ".join(
        f"{field.path} of {field.container} is {format_quantity(old or 0, CPU)} again"
        for field, old, *_ in changes
    )


def _resize_spec(pod: Pod, changes: list[Change]) -> Object | None:
    return resize_spec(pod, {each.field: each.old for each in changes}) or None
