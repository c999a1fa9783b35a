"""Why a request stays above what is used, and the step that would free the difference."""

import re
from functools import lru_cache
from typing import NamedTuple


class Cause(NamedTuple):
    # For CSV and JSON.
    key: str
    title: str
    # Text between backticks is shown as code.
    step: str
    # Matches the engine's reasons. A test provokes each of them, so none can be reworded unseen.
    pattern: str = ""


IN_USE = Cause("in-use", "In use", "What the containers use when busy, up to their requests.")
MARGIN = Cause(
    "margin",
    "Safety margin",
    "Leave it: it absorbs the peaks that are still to come.",
    r"needed \S+ or less|peaked at|throughout, reached|too briefly to be measured",
)
LEFT_OUT = Cause(
    "left-out",
    "Left out of sizing",
    "Remove what exempts them, or turns right-size off. kube-system and podfit stay out.",
    r"left as written|is skipped|skip-containers",
)
POD_ITSELF = Cause(
    "pod",
    "Init containers and pod overhead",
    "Lower the request of the largest init container, or the pod's own `spec.resources`.",
)
HPA = Cause(
    "hpa",
    "Horizontal autoscalers",
    "Give them an `AverageValue` target, which needs no request.",
    r"HorizontalPodAutoscaler|ScaledObject",
)
OTHER = Cause("other", "Other reasons", "Each container gives its reason, under Workloads.")
UNMEASURED = Cause(
    "unmeasured",
    "Not measured for long enough",
    "Run this again once three days or runs have been measured.",
    r"has not been measured while|has been measured in|measured afresh|usage history|last measured",
)
# A reason starts with the evidence, and goes on to whatever overruled that. So the order is that
# in which they overrule: the guard, harm, autoscalers, bounds and last the evidence.
_BY_REASON = (
    LEFT_OUT,
    Cause(
        "guaranteed",
        "Guaranteed pods",
        "Set `keep-guaranteed=false` where a pod can do without that QoS class.",
        r"no longer be Guaranteed",
    ),
    Cause(
        "limit-range",
        "LimitRanges",
        "Lower the LimitRange's minimum, or raise its ratio of limit to request.",
        r"LimitRange",
    ),
    Cause(
        "operator",
        "Pods that an operator owns",
        "Name the owner in a rule, if it leaves a changed pod alone.",
        r"may replace a pod that differs",
    ),
    Cause(
        "tied",
        "Pods tied to one node",
        "Raise the request in the manifest, where the node has room.",
        r"tied to one node",
    ),
    Cause(
        "unlisted",
        "Autoscalers that could not be read",
        "Run this as a user who may list autoscalers and workloads.",
        r"could not be listed",
    ),
    Cause(
        "vpa",
        "Sized by a VerticalPodAutoscaler",
        "Set its `updateMode` to `Off`, if podfit is to size them.",
        r"VerticalPodAutoscaler",
    ),
    Cause(
        "harm",
        "Rolled back after harm",
        "The report says what happened, under On call. The roll-back ends by itself.",
        r"back at its written request|ran out of memory",
    ),
    HPA,
    Cause(
        "start-up",
        "CPU for start-up",
        "Set `controller.resize.enabled`, to lower it after the start.",
        r"it has a probe",
    ),
    Cause(
        "heap",
        "Heaps of a stated size",
        "Lower `-Xmx` or `--max-old-space-size`.",
        r"its heap may grow",
    ),
    Cause(
        "volume",
        "Services with a volume",
        "Set `right-size.stateful=true` where they do not live on page cache.",
        r"volume claim",
    ),
    Cause(
        "read-by-program",
        "Programs that read their request",
        "Replace the `resourceFieldRef` with a plain value.",
        r"resourceFieldRef",
    ),
    Cause(
        "settings",
        "Bounds in podfit's settings",
        "Loosen `right-size.max-cut`, `right-size.cpu-min` or `right-size.memory-min`.",
        r"right-size\.(max-cut|cpu-min|memory-min)",
    ),
    UNMEASURED,
    MARGIN,
)


@lru_cache(256)
def cause_of(reason: str) -> Cause:
    """No policy gives a reason for a request that it is not asked to size."""
    if not reason:
        return LEFT_OUT
    return next((each for each in _BY_REASON if re.search(each.pattern, reason)), OTHER)
