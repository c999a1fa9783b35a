from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from policies import (
    CPU,
    MEMORY,
    STORAGE,
    Bytes,
    Container,
    Context,
    Cpu,
    Plan,
    Pod,
    Policy,
    Ratio,
    RatioOrNone,
    Settings,
    Share,
    format_number,
    format_quantity,
    scale_down,
    scale_up,
    setting,
)

_FILL = "Fills a missing limit with the request times this. `none` removes limits."
_MIN_RATIO = "Raises a written limit to at least the request times this."
_RAISE_REQUEST = "Raises the request to the limit divided by this; a lower limit could kill."
_MIN = "Raises a limit to at least this."
_MAX = "Lowers a limit to at most this."
_RATIO_WITHOUT_SETTINGS = Fraction(4)


class LimitRatioSettings(Settings):
    cpu: RatioOrNone | None = setting(None, _FILL)
    cpu_min_ratio: Ratio | None = setting(None, _MIN_RATIO)
    cpu_max_ratio: Ratio | None = setting(None, "Lowers a limit to the request times this.")
    cpu_min: Cpu | None = setting("10m", f"{_MIN} The kernel enforces no less than 10m.")
    cpu_max: Cpu | None = setting(None, _MAX)
    cpu_node_share: Share | None = setting(
        None, "Caps a limit at this share of the smallest node that the pod can land on."
    )
    memory: RatioOrNone | None = setting(None, _FILL)
    memory_min_ratio: Ratio | None = setting(None, _MIN_RATIO)
    memory_max_ratio: Ratio | None = setting(None, _RAISE_REQUEST)
    memory_min: Bytes | None = setting(None, _MIN)
    memory_max: Bytes | None = setting(None, _MAX)
    ephemeral_storage: RatioOrNone | None = setting(None, _FILL)
    ephemeral_storage_min_ratio: Ratio | None = setting(None, _MIN_RATIO)
    ephemeral_storage_max_ratio: Ratio | None = setting(None, _RAISE_REQUEST)
    ephemeral_storage_min: Bytes | None = setting(None, _MIN)
    ephemeral_storage_max: Bytes | None = setting(None, _MAX)


class _Rule(NamedTuple):
    """The settings of one resource."""

    resource: str
    fill: Fraction | Literal["none"] | None
    min_ratio: Fraction | None
    max_ratio: Fraction | None
    minimum: int | None
    maximum: int | None


class _Limit(NamedTuple):
    amount: int
    why: str


class LimitRatio(Policy):
    """Sets limits from requests, bounds them, or removes them.

    Only `cpu`, `memory` and `ephemeral-storage` add a limit, and only beside a request above 0.
    No memory limit is derived from a request that another policy guessed. A maximum wins over a
    minimum, and a limit never goes below its request. `limit-ratio=true` alone means `cpu=4`.

    A limit that a `resourceFieldRef` reads is never removed: the program would be told the
    node's size instead. A limit is removed only if the pod is admissible both without it and
    with a LimitRange's default put back.

    **Example.** With `cpu` 4, a request of 250m gets a limit of 1.

    **When it can hurt.** A new or lower limit can throttle a container, or get it OOM-killed. A
    runtime that sizes its thread pools from its CPU limit sees the whole node once that is gone.
    """

    name = "limit-ratio"
    order = 200
    settings: LimitRatioSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        node_cap = self._node_cap(pod, context)
        for rule in self._rules:
            for container in pod.containers:
                if rule.fill == "none":
                    _remove_limit(pod, container, rule.resource, plan)
                elif limit := _starting_limit(container, rule, context, plan):
                    _bound_limit(container, rule, limit, node_cap, plan)

    @cached_property
    def _rules(self) -> list[_Rule]:
        given = dict(self.settings)
        if not self.settings.model_fields_set:
            given["cpu"] = _RATIO_WITHOUT_SETTINGS
        suffixes = ("", "_min_ratio", "_max_ratio", "_min", "_max")
        rules = (
            _Rule(resource, *(given[resource.replace("-", "_") + suffix] for suffix in suffixes))
            for resource in (CPU, MEMORY, STORAGE)
        )
        return [rule for rule in rules if any(rule[1:])]

    def _node_cap(self, pod: Pod, context: Context) -> _Limit | None:
        share = self.settings.cpu_node_share
        if share and (node := context.smallest_node_cpu(pod)):
            why = f"at most {format_number(share)} of a node with {format_quantity(node, CPU)} CPU"
            return _Limit(scale_down(node, share, CPU), why)
        return None


def _remove_limit(pod: Pod, container: Container, resource: str, plan: Plan) -> None:
    if container.limit(resource) is None:
        return
    if pod.reads(container, "limits", resource):
        plan.withhold("a resourceFieldRef reads the limit", resource, container)
    else:
        plan.remove_limit(container, resource, f"limit-ratio.{resource} is none")


def _starting_limit(
    container: Container, rule: _Rule, context: Context, plan: Plan
) -> _Limit | None:
    resource = rule.resource
    request, limit = container.request(resource), container.limit(resource)
    if limit:
        if rule.min_ratio and (least := scale_up(request or 0, rule.min_ratio, resource)) > limit:
            return _Limit(least, f"at least {format_number(rule.min_ratio)} x the request")
        return _Limit(limit, "as written")
    if not request or not rule.fill or rule.fill == "none":
        return None
    if resource == MEMORY and context.written.by_name[container.name].request(MEMORY) is None:
        plan.withhold("no limit is derived from a guessed request", MEMORY, container, warn=False)
        return None
    why = f"{format_number(rule.fill)} x the request"
    return _Limit(scale_up(request, rule.fill, resource), why)


def _bound_limit(
    container: Container, rule: _Rule, limit: _Limit, node_cap: _Limit | None, plan: Plan
) -> None:
    resource = rule.resource
    request = container.request(resource) or 0
    if rule.minimum and limit.amount < rule.minimum:
        limit = _Limit(rule.minimum, f"at least {format_quantity(rule.minimum, resource)}")
    for cap in _caps(request, rule, node_cap):
        if cap.amount < limit.amount:
            limit = cap
    if limit.amount < request:
        plan.withhold(f"a limit of {limit.why} would be below the request", resource, container)
        limit = _Limit(request, f"{limit.why}, but never below the request")
    granted = plan.set_limit(container, resource, limit.amount, limit.why)

    if resource != CPU and rule.max_ratio and request and granted:
        least = min(scale_up(granted, 1 / rule.max_ratio, resource), granted)
        why = f"at least the limit / {format_number(rule.max_ratio)}"
        plan.set_request(container, resource, max(request, least), why)


def _caps(request: int, rule: _Rule, node_cap: _Limit | None) -> Iterator[_Limit]:
    if rule.maximum:
        yield _Limit(rule.maximum, f"at most {format_quantity(rule.maximum, rule.resource)}")
    if rule.resource == CPU and rule.max_ratio and request:
        why = f"at most {format_number(rule.max_ratio)} x the request"
        yield _Limit(scale_down(request, rule.max_ratio, CPU), why)
    if rule.resource == CPU and node_cap:
        yield node_cap
